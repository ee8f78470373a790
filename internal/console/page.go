package console

import (
	"bytes"
	"embed"
	"errors"
	"io/fs"
	"net/http"
	"path"
	"sync"
	"time"

	// This is html/template without calls of methods, for which the linker would keep
	// every exported method of the program, and make it a quarter larger.
	template "github.com/DataDog/datadog-agent/pkg/template/html"
	"github.com/dustin/go-humanize"

	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/internal/words"
)

//go:embed assets templates
var files embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text":    words.Printable,
		"seconds": words.Seconds,
		"count":   func(n int) string { return humanize.Comma(int64(n)) },
		"address": address,
		"phrases": phrasesOf,
		"cleanup": cleanupBadge,
		"summary": eventView.summary,
		"format":  time.Time.Format,
		"isZero":  time.Time.IsZero,
	}).ParseFS(files, "templates/*.html"))
})

// page is one answer of the console.
type page struct {
	// Template names the file that makes the body from Data.
	Template string
	Data     any
	Title    string
	// Trail leads from the overview to this page.
	Trail []link
	// Live makes the browser fetch the page again and again.
	Live bool
	// Status is 200 if it is zero.
	Status int
}

// builder makes the page for a request. An error becomes a page too.
type builder func(*http.Request) (page, error)

func (build builder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p, err := build(r)
	if known, isProblem := errors.AsType[problem](err); isProblem {
		p = known.page()
	} else if err != nil {
		p = problem{Status: http.StatusBadGateway, Title: "This page cannot be read", Detail: err.Error()}.page()
	}
	p.write(w)
}

func (p page) write(w http.ResponseWriter) {
	var body, whole bytes.Buffer
	err := templates().ExecuteTemplate(&body, p.Template+".html", p.Data)
	if err == nil {
		err = templates().ExecuteTemplate(&whole, "layout.html", struct {
			page
			Body template.HTML
		}{p, template.HTML(body.String())})
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(max(p.Status, http.StatusOK))
	_, _ = whole.WriteTo(w) // a browser that has gone needs no answer
}

// problem is an error that is shown in place of a page.
type problem struct {
	Status        int
	Title, Detail string
	// Passing says that it may end by itself, so the browser asks again.
	Passing bool
}

func (p problem) Error() string { return p.Title + ": " + p.Detail }

func (p problem) page() page {
	return page{Template: "problem", Data: p, Title: p.Title, Status: p.Status, Live: p.Passing}
}

// unreadable is the problem of a pipeline that has no State.
func unreadable(p status.Pipeline) problem {
	return problem{Status: http.StatusServiceUnavailable, Title: "The state of pipeline " + p.Name + " cannot be read", Detail: p.Reason, Passing: true}
}

func assetOf(r *http.Request) string { return path.Join("assets", path.Base(r.URL.Path)) }

func isAsset(r *http.Request) bool {
	info, err := fs.Stat(files, assetOf(r))
	return err == nil && !info.IsDir()
}

func serveAsset(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, assetOf(r)) }
