package console

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/ctcast/ctcast/internal/consumer/lookup"
	"github.com/ctcast/ctcast/source"
)

const transactionPageEvents = 50

type transactionView struct {
	LSN string
	// Committed is zero if no event of the page says when that was.
	Committed time.Time
	Notes     []string
	Tables    []tableCount
	Events    []eventView
	Pages     eventPages
}

type tableCount struct {
	Table  link
	Events int
}

// transactionPage shows a commit's first events, or those after the number in the parameter "after".
func transactionPage(ctx context.Context, p *lookup.Pipeline, query url.Values) (page, error) {
	at, err := source.ParsePosition(query.Get("lsn"))
	if err != nil {
		return page{}, problem{Status: http.StatusBadRequest, Title: "This cannot be looked up", Detail: sentence(err.Error())}
	}
	transaction, err := p.Transaction(ctx, p.State.Tables, at)
	if err != nil {
		return page{}, err
	}
	view := &transactionView{LSN: at.EndOfCommit().String(), Notes: sentences(transaction.Notes)}
	for _, changed := range transaction.Tables {
		view.Tables = append(view.Tables, tableCount{link{changed.Table.Name, tableURL(p.Name, p.State, changed.Table)}, changed.Events})
	}
	after, _ := strconv.Atoi(query.Get("after")) // anything else means the first
	if after < 0 || after >= transaction.Events {
		after = 0
	}
	if err := view.read(ctx, p, transaction, after); err != nil {
		return page{}, err
	}
	built := page{Template: "transaction", Data: view, Title: "Transaction " + view.LSN, Trail: trail(p.Name, link{Text: view.LSN})}
	if len(view.Events) == 0 {
		built.Status = http.StatusNotFound
	}
	return built, nil
}

func (v *transactionView) read(ctx context.Context, p *lookup.Pipeline, transaction *lookup.Transaction, after int) error {
	viewer := newViewer(p, cardBytes)
	pages, held := &v.Pages, 0
	pages.First, pages.Total = after+1, transaction.Events
	err := transaction.Read(ctx, func(hit lookup.Hit) error {
		pages.Last++
		if pages.Last <= after {
			return nil
		}
		event, err := viewer.view(ctx, hit)
		if err != nil {
			return err
		}
		// An outbox's message has a time of its own.
		if event.Transaction.Text != "" {
			v.Committed = event.Time
		}
		v.Events = append(v.Events, event)
		held += hit.Bytes()
		if len(v.Events) == transactionPageEvents || held > pageBytes {
			return lookup.ErrEnough
		}
		return nil
	})
	first := address("transaction", "pipeline", p.Name, "lsn", v.LSN)
	if after > 0 {
		pages.Links = append(pages.Links, link{"First", first})
	}
	if pages.Last < pages.Total {
		pages.Links = append(pages.Links, link{"Next", first + "&after=" + strconv.Itoa(pages.Last)})
	}
	return err
}
