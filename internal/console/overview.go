package console

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/offsets"
)

type overview struct {
	Warning string
	// Empty explains a list without pipelines.
	Empty                     string
	Pipelines, Tables, Ailing int
	// Worst has the longest lag and the least time before cleanup of all pipelines.
	Worst offsets.Backlog
	List  listing[pipelineRow]
}

type pipelineRow struct {
	standing
	Tables, Held, Loading int
	// Only the console itself fills these.
	Database, Reason string
}

func (r pipelineRow) searchText() string { return r.Name + "\n" + r.Database }

func (c *Console) overviewPage(r *http.Request) (page, error) {
	latest, err := c.board.snapshot(r.Context())
	if err != nil {
		return page{}, err
	}
	o := newOverview(r, latest.pipelines, func(row *pipelineRow, p *status.Pipeline) {
		row.URL, row.Database = pipelineURL(p.Name), p.Database
		if p.Condition != offsets.Held { // the row counts its held tables itself
			row.Reason = p.Reason
		}
	})
	o.Warning = latest.warning()
	if latest.err == nil {
		o.Empty = "No pipeline has run on these brokers. One appears here soon after `ctcast run` has started."
	}
	return page{Template: "overview", Title: "Pipelines", Live: true, Data: o}, nil
}

// Overview serves the list of pipelines to anyone, as `run --listen` does. It shows their
// names, conditions and figures, and no text that could hold a value or an error.
func Overview(survey func() []status.Pipeline) http.Handler {
	var (
		mu        sync.Mutex
		pipelines []status.Pipeline
		taken     time.Time
	)
	// However many browsers are open, they cost the running pipelines one survey.
	recent := func() []status.Pipeline {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(taken) >= surveyInterval {
			pipelines, taken = survey(), time.Now()
		}
		return pipelines
	}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", builder(func(r *http.Request) (page, error) {
		o := newOverview(r, recent(), func(*pipelineRow, *status.Pipeline) {})
		o.Empty = "This process runs no pipeline at the moment. It may be standing by for the others of its group."
		return page{Template: "overview", Title: "Pipelines", Live: true, Data: o}, nil
	}))
	mux.HandleFunc("GET /{asset}", serveAsset)
	return withPolicy(mux)
}

// newOverview calls addDetails for whatever is not to be shown to everyone.
func newOverview(r *http.Request, pipelines []status.Pipeline, addDetails func(*pipelineRow, *status.Pipeline)) overview {
	o := overview{Pipelines: len(pipelines)}
	rows := make([]pipelineRow, len(pipelines))
	for i := range pipelines {
		p, row := &pipelines[i], &rows[i]
		*row = newPipelineRow(p)
		addDetails(row, p)
		o.Tables += row.Tables
		if p.Problem() != "" {
			o.Ailing++
		}
		if highestFirst(row.LagSeconds, o.Worst.LagSeconds) < 0 {
			o.Worst.LagSeconds = row.LagSeconds
		}
		if lowestFirst(row.CleanupSeconds, o.Worst.CleanupSeconds) < 0 {
			o.Worst.CleanupSeconds = row.CleanupSeconds
		}
	}
	slices.SortFunc(rows, func(a, b pipelineRow) int { return a.worseFirst(b.standing) })
	columns := append(standingColumns("Pipeline", "Condition", func(row pipelineRow) standing { return row.standing }),
		column[pipelineRow]{key: "tables", title: "Tables", class: "number wide-only", descending: true, compare: func(a, b pipelineRow) int { return b.Tables - a.Tables }})
	o.List = list("./", r.URL.Query(), rows, columns)
	return o
}

func newPipelineRow(p *status.Pipeline) pipelineRow {
	row := pipelineRow{standing: standing{Name: p.Name, Badge: conditionBadge(p.Condition), Backlog: p.Worst()}, Tables: len(p.Tables)}
	for i := range p.Tables {
		if p.State.Tables[i].IsHeld() {
			row.Held++
		} else if p.Tables[i].Load != nil {
			row.Loading++
		}
	}
	return row
}
