//go:build !nocloud

package store

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// parameters hands out a location's query parameters, and remembers what was wrong with them.
type parameters struct {
	given  url.Values
	known  []string
	faults []error
}

func (p *parameters) text(name string) string {
	p.known = append(p.known, name)
	return p.given.Get(name)
}

// parameter returns the zero value for one that is absent.
func parameter[T any](p *parameters, name, form string, parse func(string) (T, error)) (value T) {
	text := p.text(name)
	if text == "" {
		return value
	}
	value, err := parse(text)
	if err != nil {
		p.faults = append(p.faults, fmt.Errorf("the location's parameter %s must be %s", name, form))
	}
	return value
}

func (p *parameters) flag(name string) bool {
	return parameter(p, name, "true or false", strconv.ParseBool)
}

// choice returns one of the values, which are matched in any case.
func (p *parameters) choice(name string, values ...string) string {
	return parameter(p, name, strings.Join(values, " or "), func(text string) (string, error) {
		if i := slices.IndexFunc(values, func(value string) bool { return strings.EqualFold(value, text) }); i >= 0 {
			return values[i], nil
		}
		return "", strconv.ErrSyntax
	})
}

// check is called once every known parameter has been asked for.
func (p *parameters) check() error {
	for _, name := range slices.Sorted(maps.Keys(p.given)) {
		if !slices.Contains(p.known, name) {
			return fmt.Errorf("the location has the unknown parameter %q; it takes %s", name, strings.Join(slices.Sorted(slices.Values(p.known)), ", "))
		}
	}
	return errors.Join(p.faults...)
}
