package tail

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// maxShown is how many characters of a value a readable line has room for.
const maxShown = 120

// appendReadable writes an event as one line that is safe on a terminal.
func appendReadable(line []byte, m *schema.Message) []byte {
	line = m.Source.CommitTime.AppendFormat(line, "2006-01-02T15:04:05.000Z")
	line = fmt.Appendf(line, " %-6s ", verb(m.Op))
	line = appendName(line, m.Source.Schema+"."+m.Source.Table)
	if m.Before != nil && m.After != nil {
		return appendUpdate(line, m)
	}
	row := m.After
	if row == nil {
		row = m.Before
	}
	for i, value := range row {
		line = appendColumn(line, m.Columns[i], value)
	}
	return line
}

func verb(op source.Op) string {
	switch op {
	case source.Create:
		return "insert"
	case source.Update:
		return "update"
	case source.Delete:
		return "delete"
	default:
		return "read"
	}
}

// appendUpdate writes what identifies the row, then what changed.
func appendUpdate(line []byte, m *schema.Message) []byte {
	for i, value := range m.Key {
		line = appendColumn(line, m.KeyColumns[i], value)
	}
	for i, column := range m.Columns {
		switch {
		case slices.Contains(m.Changed, i):
			line = append(appendName(append(line, ' '), column.Name), ": "...)
			line = append(appendValue(line, column, m.Before[i]), " -> "...)
			line = appendValue(line, column, m.After[i])
		case m.Key == nil:
			line = appendColumn(line, column, m.After[i])
		}
	}
	return line
}

func appendColumn(line []byte, column schema.Column, value source.Value) []byte {
	line = append(appendName(append(line, ' '), column.Name), '=')
	return appendValue(line, column, value)
}

func appendName(line []byte, name string) []byte {
	unclear := func(r rune) bool {
		return !strconv.IsPrint(r) || r == utf8.RuneError || strings.ContainsRune(` "=:`, r)
	}
	if strings.ContainsFunc(name, unclear) {
		return strconv.AppendQuote(line, name)
	}
	return append(line, name...)
}

func appendValue(line []byte, column schema.Column, value source.Value) []byte {
	text := column.Format(value)
	shown := fmt.Sprintf("%.*s", maxShown, text)
	switch {
	case value.State == source.Present && column.Kind == source.Text:
		line = strconv.AppendQuote(line, shown)
	case value.State == source.Present && column.Kind == source.Variant:
		line = append(appendName(line, baseType(value)), ':')
		line = strconv.AppendQuote(line, shown)
	default:
		line = append(line, shown...)
	}
	if len(shown) < len(text) {
		line = fmt.Appendf(line, "...(%d bytes)", len(value.Bytes))
	}
	return line
}

func baseType(variant source.Value) string { return string(variant.Bytes[:variant.Int]) }
