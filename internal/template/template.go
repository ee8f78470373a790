// Package template reads names with placeholders, such as {prefix}.{table}.
package template

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/spelling"
)

const maxBytes = 1000

// Template is a text with placeholders. The zero Template is the empty text.
type Template struct{ parts []part }

// part is a placeholder's name or a fixed text.
type part struct{ placeholder, text string }

// Values gives each placeholder, by its name without braces, a text.
type Values map[string]string

// Parse reads a template that may use the given placeholders.
// Its error has the place of the first fault, and the nearest valid template.
func Parse(text string, placeholders ...string) (Template, error) {
	return parse(text, placeholders, func(fixed string) string { return fixed })
}

// ParseTopic is Parse for the name of a topic. The values may still make a name invalid.
func ParseTopic(text string, placeholders ...string) (Template, error) {
	t, err := parse(text, placeholders, func(character string) string { return kafka.TopicName(character) })
	if err != nil {
		return t, err
	}
	shortest := Values{}
	for _, name := range placeholders {
		shortest[name] = "x"
	}
	return t, kafka.CheckTopicName(t.Expand(shortest))
}

// token finds a placeholder as any of several tools write it, such as ${table} or
// {{ .Table }}, or else one character.
var token = regexp.MustCompile(`(?s)\$?\{+[\s.]*([^{}.]*)\}*|.`)

// parse takes a function that returns a fixed character, or what should replace it.
func parse(text string, placeholders []string, allow func(character string) string) (Template, error) {
	if len(text) > maxBytes {
		return Template{}, fmt.Errorf("a template has at most %d bytes, not %d", maxBytes, len(text))
	}
	var t Template
	var fault string
	for _, at := range token.FindAllStringSubmatchIndex(text, -1) {
		typed := text[at[0]:at[1]]
		meant, problem := part{text: allow(typed)}, "is not allowed in a topic's name"
		if at[2] >= 0 {
			name, _ := spelling.Nearest(text[at[2]:at[3]], placeholders)
			meant, problem = part{placeholder: name}, "is not one of {"+strings.Join(placeholders, "}, {")+"}"
		} else if typed == "}" {
			meant, problem = part{text: "_"}, "closes no placeholder"
		}
		if fault == "" && meant.String() != typed {
			fault = fmt.Sprintf("%q at character %d %s", typed, 1+utf8.RuneCountInString(text[:at[0]]), problem)
		}
		t.add(meant)
	}
	if fault != "" {
		return Template{}, fmt.Errorf("%s; the nearest valid form is %q", fault, t)
	}
	return t, nil
}

func (t *Template) add(p part) {
	last := len(t.parts) - 1
	if last >= 0 && p.placeholder == "" && t.parts[last].placeholder == "" {
		t.parts[last].text += p.text
		return
	}
	t.parts = append(t.parts, p)
}

func (p part) String() string {
	if p.placeholder != "" {
		return "{" + p.placeholder + "}"
	}
	return p.text
}

// String returns the template as it is written.
func (t Template) String() string {
	var text strings.Builder
	for _, p := range t.parts {
		text.WriteString(p.String())
	}
	return text.String()
}

// Has reports whether the template uses a placeholder.
func (t Template) Has(placeholder string) bool {
	return slices.Contains(t.parts, part{placeholder: placeholder})
}

// Expand fills in the placeholders. A value stays as it is, even if it has braces.
func (t Template) Expand(values Values) string {
	var text strings.Builder
	for _, p := range t.parts {
		text.WriteString(p.text + values[p.placeholder])
	}
	return text.String()
}

// Stem returns how every expansion with these values begins, whatever the other values are.
func (t Template) Stem(values Values) string {
	unknown := slices.IndexFunc(t.parts, func(p part) bool { return p.placeholder != "" && values[p.placeholder] == "" })
	if unknown >= 0 {
		t.parts = t.parts[:unknown]
	}
	return t.Expand(values)
}
