package console

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/offsets"
)

// mostCards limits the holds, the loads and the remarks that a page spells out. A search finds the others.
const mostCards = 10

type pipelineView struct {
	status.Pipeline
	Warning   string
	Standing  standing
	ReportAge *float64
	// Cause is why the pipeline is not healthy, and Remarks what else there is to know of it.
	Cause   *advice
	Remarks []advice
	Plots   []plot
	Holds   cards[tableAdvice]
	Loads   cards[loadView]
	Notes   cards[tableAdvice]
	List    listing[tableRow]
}

// cards are the first few of something, and the number of the rest.
type cards[T any] struct {
	Shown []T
	More  int
}

// add calls build only for a card that is shown.
func (c *cards[T]) add(build func() T) {
	if len(c.Shown) < mostCards {
		c.Shown = append(c.Shown, build())
	} else {
		c.More++
	}
}

type tableAdvice struct {
	Table link
	advice
}

type loadView struct {
	Table link
	Badge badge
	*status.Load
	Progress string
	// Measurable says that the rows so far can be set against an estimate.
	Measurable  bool
	SecondsLeft *float64
}

type tableRow struct {
	standing
	Position string
	table    *status.Table
	record   *offsets.Table
}

func (r tableRow) searchText() string { return r.Name + "\n" + r.table.Topic }

func (c *Console) pipelinePage(r *http.Request) (page, error) {
	latest, err := c.board.snapshot(r.Context())
	if err != nil {
		return page{}, err
	}
	p, err := latest.pipeline(r.URL.Query().Get("name"))
	if err != nil {
		return page{}, err
	}
	history := latest.histories[p.Name]
	flags := slices.Concat(c.cfg.Flags, []string{"--name", p.Name})
	v := pipelineView{
		Pipeline: p, Warning: latest.warning(), Standing: newPipelineRow(&p).standing,
		Remarks: remarksOn(&p, flags), Plots: []plot{history.ratePlot(), history.lagPlot()},
	}
	if !p.ReportedAt.IsZero() {
		v.ReportAge = new(latest.taken.Sub(p.ReportedAt).Seconds())
	}
	if p.Reason != "" && p.Condition != offsets.Held {
		v.Cause = new(adviceOf(p.Reason, flags))
	}

	rows := tableRows(&p)
	byPosition := func(a, b tableRow) int { return p.State.PositionOf(a.record).Compare(p.State.PositionOf(b.record)) }
	columns := append(standingColumns("Table", "Status", func(row tableRow) standing { return row.standing }),
		column[tableRow]{key: "position", title: "Position", class: "wide-only", compare: byPosition})
	v.List = list("pipeline", r.URL.Query(), rows, columns)
	for i := range v.List.Rows {
		v.List.Rows[i].URL = tableURL(p.Name, p.State, v.List.Rows[i].record)
	}
	for _, row := range rows {
		if matches(row.searchText(), v.List.Search) {
			v.addCards(row, flags, func() *float64 { return history.secondsLeft(row.record.ID(), row.table.Load, latest.taken) })
		}
	}
	return page{Template: "pipeline", Title: p.Name, Trail: trail(p.Name), Live: true, Data: v}, nil
}

// tableRows returns the tables worst first, without their URLs.
func tableRows(p *status.Pipeline) []tableRow {
	rows := make([]tableRow, len(p.Tables))
	for i := range p.Tables {
		t := &p.Tables[i]
		rows[i] = tableRow{standing{Name: t.Name, Badge: statusBadge(t.Status), Backlog: t.Backlog}, t.Position, t, &p.State.Tables[i]}
		// A table's record still says that it streams while its pipeline cannot publish.
		if !p.Healthy() && p.Condition != offsets.Held && rows[i].Badge.Tone == good {
			rows[i].Badge.Tone = plain
		}
	}
	slices.SortFunc(rows, func(a, b tableRow) int { return a.worseFirst(b.standing) })
	return rows
}

func (v *pipelineView) addCards(row tableRow, flags []string, secondsLeft func() *float64) {
	table := func() link { return link{row.Name, tableURL(v.Name, v.State, row.record)} }
	state := row.table.TableState
	if row.record.IsHeld() {
		v.Holds.add(func() tableAdvice { return tableAdvice{table(), adviceOnTable(row.Name, row.table.Hold.Reason, flags)} })
		state.Hold = nil
	}
	if load := state.Load; load != nil {
		measurable := load.RangesLeft > 0 && load.Rows < load.ExpectedRows
		v.Loads.add(func() loadView { return loadView{table(), row.Badge, load, load.Progress(), measurable, secondsLeft()} })
	}
	for _, remark := range state.Remarks() {
		v.Notes.add(func() tableAdvice { return tableAdvice{table(), adviceOnTable(row.Name, remark, flags)} })
	}
}

func remarksOn(p *status.Pipeline, flags []string) (remarks []advice) {
	add := func(text string) { remarks = append(remarks, adviceOf(text, flags)) }
	if p.CaptureReason != "" && p.CaptureReason != p.Reason {
		add("Capture: " + p.CaptureReason)
	}
	if p.Refused != nil {
		add(fmt.Sprintf("Request %d was refused: %s", p.Refused.Offset, p.Refused.Reason))
	}
	for _, shortfall := range p.DoesWithout {
		add("The pipeline does without " + shortfall)
	}
	for _, unchecked := range p.Unchecked {
		add("Cannot check " + unchecked)
	}
	return remarks
}
