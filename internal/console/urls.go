package console

import (
	"net/url"

	"github.com/ctcast/ctcast/offsets"
)

// link is a piece of text that leads somewhere, unless URL is empty.
type link struct{ Text, URL string }

// address returns the relative URL of a page. Pairs are the names and values of its query.
func address(page string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		query.Add(pairs[i], pairs[i+1])
	}
	return page + "?" + query.Encode()
}

func pipelineURL(name string) string { return address("pipeline", "name", name) }

// tableURL adds the table's id only if it must: a dropped table and the one that took its name share that name.
func tableURL(pipeline string, state *offsets.State, t *offsets.Table) string {
	for i := range state.Tables {
		if other := &state.Tables[i]; other.Name == t.Name && other.ID() != t.ID() {
			return address("table", "pipeline", pipeline, "table", t.Name, "id", t.ID())
		}
	}
	return address("table", "pipeline", pipeline, "table", t.Name)
}

// trail returns the links from the overview down to a page of a pipeline.
func trail(pipeline string, below ...link) []link {
	return append([]link{{pipeline, pipelineURL(pipeline)}}, below...)
}
