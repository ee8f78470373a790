package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/ctcast/ctcast/internal/consumer/lookup"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
)

const rowPageEvents = 20

type rowView struct {
	Table link
	// Key is empty while Form has a Fault.
	Key    string
	Form   keyForm
	Notes  []string
	Events []eventView
	Pages  eventPages
}

// keyForm asks for a key.
type keyForm struct {
	// Kept are the parameters that name the table.
	Kept   url.Values
	Inputs []keyInput
	Fault  string
}

type keyInput struct {
	schema.Column
	Text string
}

func keyFormOf(tableLink link, columns []schema.Column, texts []string) keyForm {
	parsed, _ := url.Parse(tableLink.URL) // tableURL has made it
	form := keyForm{Kept: parsed.Query()}
	for i, column := range columns {
		form.Inputs = append(form.Inputs, keyInput{Column: column})
		if i < len(texts) {
			form.Inputs[i].Text = texts[i]
		}
	}
	return form
}

// eventPages says which of some events a page has, counting from 1, and leads to the others.
type eventPages struct {
	First, Last, Total int
	Links              []link
}

// rowPage shows a key's last events, or those up to the number in the parameter "until".
func rowPage(ctx context.Context, p *lookup.Pipeline, query url.Values) (page, error) {
	i, err := tableIndex(p.State, query)
	if err != nil {
		return page{}, err
	}
	table := &p.State.Tables[i]
	columns, err := p.KeyColumns(ctx, table)
	if err != nil {
		return page{}, err
	}
	view := &rowView{Table: link{table.Name, tableURL(p.Name, p.State, table)}}
	view.Form = keyFormOf(view.Table, columns, query["key"])
	built := page{Template: "row", Data: view, Title: table.Name, Trail: trail(p.Name, view.Table)}
	err = view.read(ctx, p, table, query)
	if errors.Is(err, lookup.ErrQuestion) {
		view.Form.Fault, built.Status = sentence(err.Error()), http.StatusBadRequest
		return built, nil
	}
	if err != nil {
		return page{}, err
	}
	view.Key = keyText(columns, query["key"])
	built.Title, built.Trail = view.Key+" · "+table.Name, append(built.Trail, link{Text: view.Key})
	if len(view.Events) == 0 {
		built.Status = http.StatusNotFound
	}
	return built, nil
}

func (v *rowView) read(ctx context.Context, p *lookup.Pipeline, table *offsets.Table, query url.Values) error {
	key, err := p.KeyOf(ctx, table, query["key"])
	if err != nil {
		return err
	}
	until, _ := strconv.Atoi(query.Get("until")) // anything else means the newest
	window, pages := &lookup.Window{Events: rowPageEvents, Bytes: pageBytes}, &v.Pages
	notes, err := p.Row(ctx, key, func(hit lookup.Hit) error {
		pages.Total++
		if until <= 0 || pages.Total <= until {
			pages.Last++
			window.Add(hit)
		}
		return nil
	})
	if err != nil {
		return err
	}
	pages.First = pages.Last - len(window.Hits) + 1
	newest := rowURL(p.Name, p.State, table, query["key"])
	if pages.Last < pages.Total {
		pages.Links = append(pages.Links, link{"Newest", newest})
	}
	if pages.First > 1 {
		pages.Links = append(pages.Links, link{"Older", newest + "&until=" + strconv.Itoa(pages.First-1)})
	}
	if pages.First > rowPageEvents+1 {
		pages.Links = append(pages.Links, link{"Oldest", newest + "&until=" + strconv.Itoa(rowPageEvents)})
	}
	v.Notes = sentences(notes)
	v.Events, err = newViewer(p, cardBytes).newestFirst(ctx, window)
	return err
}
