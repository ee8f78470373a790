package console

import "net/http"

// addRoutes lists the pages. They are all in one folder, so that every link can be relative.
// Names go in the query, where they may contain any character.
func (c *Console) addRoutes() {
	c.handle("{$}", c.overviewPage)
	c.handle("pipeline", c.pipelinePage)
	c.handle("table", c.tablePage)
	c.handle("row", c.search(rowPage))
	c.handle("transaction", c.search(transactionPage))
	c.handle("", func(*http.Request) (page, error) {
		return page{}, problem{Status: http.StatusNotFound, Title: "No such page", Detail: "The console has no page at this address."}
	})
}

func (c *Console) handle(path string, build builder) { c.mux.Handle("GET /"+path, build) }
