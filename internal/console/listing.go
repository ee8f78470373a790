package console

import (
	"cmp"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const pageSize = 100

// column is one by which a list can be sorted.
type column[T any] struct {
	key, title, class string
	// compare gives the order of a first click: the worst first, or names from A to Z.
	compare func(a, b T) int
	// descending says that this order goes from high to low.
	descending bool
}

// listing is one page of a list that the URL searches, filters and sorts.
type listing[T listed] struct {
	Rows []T
	// Search and Only are the text and the kind that rows must have.
	Search, Only string
	// Kept are the parameters that a new search keeps.
	Kept     map[string]string
	Kinds    []kindCount
	Headings []heading
	// Rows are those from First to Last of the Matches, counted from 1.
	First, Last, Matches int
	Previous, Next       string
}

type heading struct{ Title, URL, Class, Sorted string }

// kindCount is a link that shows only the rows of one kind.
type kindCount struct {
	badge
	Count  int
	URL    string
	Chosen bool
}

// listed is a row of a listing.
type listed interface {
	searchText() string
	kind() badge
}

// list picks the rows that a query asks for. They come worst first, which also breaks ties.
func list[T listed](page string, query url.Values, rows []T, columns []column[T]) listing[T] {
	l := listing[T]{Search: query.Get("q"), Only: query.Get("only"), Kept: map[string]string{}}
	for key := range query {
		if key != "q" && key != "page" {
			l.Kept[key] = query.Get(key)
		}
	}
	with := func(key, value string) string {
		changed := maps.Clone(query)
		changed.Del("page")
		changed.Del(key)
		if value != "" {
			changed.Set(key, value)
		}
		return page + "?" + changed.Encode()
	}
	rows = slices.DeleteFunc(slices.Clone(rows), func(row T) bool { return !matches(row.searchText(), l.Search) })
	l.countKinds(rows, with)
	rows = slices.DeleteFunc(rows, func(row T) bool { return l.Only != "" && row.kind().Text != l.Only })
	l.sort(rows, columns, query.Get("sort"), with)

	lastPage := max(1, (len(rows)+pageSize-1)/pageSize)
	number, _ := strconv.Atoi(query.Get("page")) // anything else is the first page
	number = min(max(number, 1), lastPage)
	l.Matches = len(rows)
	l.First = (number-1)*pageSize + 1
	l.Last = min(number*pageSize, l.Matches)
	l.Rows = rows[l.First-1 : l.Last]
	if number > 1 {
		l.Previous = with("page", strconv.Itoa(number-1))
	}
	if number < lastPage {
		l.Next = with("page", strconv.Itoa(number+1))
	}
	return l
}

// changeURL returns the page's URL with another value for one parameter.
type changeURL func(key, value string) string

func (l *listing[T]) countKinds(rows []T, with changeURL) {
	l.Kinds = []kindCount{{badge: badge{Text: "in all"}, Count: len(rows), URL: with("only", ""), Chosen: l.Only == ""}}
	for _, row := range rows {
		kind := row.kind()
		i := slices.IndexFunc(l.Kinds, func(k kindCount) bool { return k.badge == kind })
		if i < 0 {
			i = len(l.Kinds)
			l.Kinds = append(l.Kinds, kindCount{badge: kind, URL: with("only", kind.Text), Chosen: l.Only == kind.Text})
		}
		l.Kinds[i].Count++
	}
}

// sort takes a column's key, with a minus sign for the opposite order.
func (l *listing[T]) sort(rows []T, columns []column[T], order string, with changeURL) {
	key, reversed := strings.CutPrefix(order, "-")
	for _, c := range columns {
		h := heading{Title: c.title, Class: c.class, URL: with("sort", c.key)}
		if c.key == key {
			h.Sorted = "ascending"
			if c.descending != reversed {
				h.Sorted = "descending"
			}
			if reversed {
				slices.SortStableFunc(rows, func(a, b T) int { return c.compare(b, a) })
			} else {
				slices.SortStableFunc(rows, c.compare)
				h.URL = with("sort", "-"+c.key)
			}
		}
		l.Headings = append(l.Headings, h)
	}
}

func matches(text, search string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(strings.TrimSpace(search)))
}

func alphabetically(a, b string) int { return cmp.Compare(strings.ToLower(a), strings.ToLower(b)) }

// highestFirst and lowestFirst put an unknown figure last.
func highestFirst(a, b *float64) int {
	return cmp.Compare(*cmp.Or(b, new(math.Inf(-1))), *cmp.Or(a, new(math.Inf(-1))))
}

func lowestFirst(a, b *float64) int {
	return cmp.Compare(*cmp.Or(a, new(math.Inf(1))), *cmp.Or(b, new(math.Inf(1))))
}
