package console

import (
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// reporting returns a pipeline that has just reported. It has one table, unless change adds others.
func reporting(name string, lagSeconds, cleanupSeconds float64, change ...func(*offsets.State)) status.Pipeline {
	now := time.Now()
	health := &offsets.Health{Time: now, Expires: now.Add(time.Hour), Others: offsets.Backlog{LagSeconds: &lagSeconds, CleanupSeconds: &cleanupSeconds}}
	state := &offsets.State{
		Tables: []offsets.Table{{Name: "dbo.a", Topic: "a", Capture: offsets.Capture{ID: "1"}}},
		Report: &offsets.Report{Time: now, Expires: now.Add(time.Hour), Condition: offsets.Idle, Health: health},
	}
	for _, apply := range change {
		apply(state)
	}
	return status.Describe(name, state, status.Summarize(state, nil, now))
}

func showing(surveyError error, pipelines ...status.Pipeline) http.Handler {
	c := New(Config{})
	c.board.record(time.Now(), pipelines, surveyError)
	return c.mux
}

func fetchPage(t *testing.T, pages http.Handler, target string, wantCode int, wantTexts ...string) string {
	t.Helper()
	answer := httptest.NewRecorder()
	pages.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, target, nil))
	body := answer.Body.String()
	if answer.Code != wantCode {
		t.Fatalf("%s gives %d:\n%s", target, answer.Code, body)
	}
	for _, text := range wantTexts {
		if !strings.Contains(html.UnescapeString(body), text) {
			t.Errorf("%s lacks %q:\n%s", target, text, body)
		}
	}
	return body
}

func rowNames(body string) (names []string) {
	for _, row := range regexp.MustCompile(`<th scope="row">(?:<a [^>]*>)?([^<]*)`).FindAllStringSubmatch(body, -1) {
		names = append(names, row[1])
	}
	return names
}

func TestTheOverviewIsWorstFirstAndCanBeSearchedSortedAndPaged(t *testing.T) {
	const days = 3 * 24 * 60 * 60
	pipelines := []status.Pipeline{
		reporting("lagging", 600, days),
		reporting("held", 1, days, func(s *offsets.State) { s.Tables[0].Hold = &offsets.Hold{} }),
		reporting("near", 2, 600),
		reporting("overdue", days, -1),
	}
	for i := range 200 {
		pipelines = append(pipelines, reporting(fmt.Sprintf("fine%03d", i), float64(i)/10, days))
	}
	pages := showing(nil, pipelines...)
	for query, want := range map[string][]string{
		"":                     {"overdue", "near", "held", "lagging", "fine000"},
		"sort=lag":             {"overdue", "lagging", "fine199"},
		"sort=-name":           {"overdue", "near", "lagging"},
		"sort=nothing&page=-1": {"overdue"},
		"page=2":               {"fine096"},
		"page=99":              {"fine196"},
		"only=held":            {"held"},
		"q=+FINE12&sort=lag":   {"fine129", "fine128"},
	} {
		got := rowNames(fetchPage(t, pages, "/?"+query, http.StatusOK))
		if len(got) > pageSize || len(got) < len(want) || !slices.Equal(got[:len(want)], want) {
			t.Errorf("%q gives %v", query, got)
		}
	}
	fetchPage(t, pages, "/?q=fine&page=2", http.StatusOK, "101–200 of 200", `href="./?page=1&q=fine"`)
	fetchPage(t, pages, "/?q=absent", http.StatusOK, "No pipeline matches")
}

func TestTheOverviewForEveryoneHasNoValuesOrErrorTexts(t *testing.T) {
	const private = "private-text"
	fill := func(s *offsets.State) {
		s.Pipeline.Source.Database, s.Pipeline.Refused = private, &offsets.Refusal{Reason: private}
		s.Report.DoesWithout, s.Report.Health.Reason, s.Report.Health.Unchecked = []string{private}, private, []string{private}
		table := &s.Tables[0]
		table.Hold, table.Notes, table.Where = &offsets.Hold{Reason: private}, []string{private}, private
		table.Load = &offsets.Load{Only: private, Repair: [][]byte{[]byte(private)}}
	}
	pipelines := []status.Pipeline{
		reporting("held", 1, 1e6, fill),
		reporting("cut-off", 1, 1e6, fill, func(s *offsets.State) { s.Report.Condition, s.Report.Reason = offsets.SourceUnreachable, private }),
	}
	fetchPage(t, showing(nil, pipelines...), "/", http.StatusOK, private)
	public := Overview(func() []status.Pipeline { return pipelines })
	if body := fetchPage(t, public, "/", http.StatusOK, "1 held", "source unreachable"); strings.Contains(body, private) {
		t.Errorf("it shows too much:\n%s", body)
	}
	fetchPage(t, public, "/?q="+private, http.StatusOK, "No pipeline matches")
	fetchPage(t, public, "/pipeline?name=held", http.StatusNotFound)
	fetchPage(t, public, "/console.css", http.StatusOK)
}

func TestAFailedSurveyIsToldFromAnUnknownPipeline(t *testing.T) {
	fetchPage(t, showing(nil), "/pipeline?name=p", http.StatusNotFound, "No such pipeline")
	fetchPage(t, showing(nil), "/absent", http.StatusNotFound, "No such page")
	down := showing(errors.New("no broker answers"))
	fetchPage(t, down, "/pipeline?name=p", http.StatusServiceUnavailable, "no broker answers")
	if body := fetchPage(t, down, "/", http.StatusOK, "no broker answers"); strings.Contains(body, "No pipeline has run") {
		t.Errorf("it claims to know that there is none:\n%s", body)
	}
}

func TestAPipelinesPageLimitsItsHoldsAndASearchFindsTheOthers(t *testing.T) {
	pages := showing(nil, reporting("p", 1, 1e6, func(s *offsets.State) {
		for i := range mostCards + 2 {
			s.Tables = append(s.Tables, offsets.Table{Name: fmt.Sprintf("t%02d\u202e", i), Topic: fmt.Sprint(i), Hold: &offsets.Hold{Reason: fmt.Sprint("cause ", i)}})
		}
	}))
	if body := fetchPage(t, pages, "/pipeline?name=p", http.StatusOK, "cause 9", "And 2 more", `t00\u202e`); strings.Contains(body, "\u202e") {
		t.Error("a name can turn the text after it round")
	}
	fetchPage(t, pages, "/pipeline?name=p&q=t11", http.StatusOK, "cause 11")
}

func TestDecimalPositionsAreSortedAsNumbers(t *testing.T) {
	pages := showing(nil, reporting("p", 1, 1e6, func(s *offsets.State) {
		s.Tables = nil
		for _, text := range []string{"100", "9", "10"} {
			at, _ := source.ParsePosition(text)
			s.Tables = append(s.Tables, offsets.Table{Name: text, Topic: text, Position: &at})
		}
	}))
	if got := rowNames(fetchPage(t, pages, "/pipeline?name=p&sort=position", http.StatusOK)); !slices.Equal(got, []string{"9", "10", "100"}) {
		t.Errorf("got %v", got)
	}
}
