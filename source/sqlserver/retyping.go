package sqlserver

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ctcast/ctcast/source"
)

// alteration is what an ALTER TABLE ... ALTER COLUMN declares.
type alteration struct {
	column string
	// typeName is in lower case, and size has its brackets. Size and collation may be empty.
	typeName, size, collation string
}

// alteredColumn reports false for any other statement, and for one that declares
// no type, such as ALTER COLUMN x ADD SPARSE.
func alteredColumn(ddl string) (a alteration, ok bool) {
	tokens := tokenize(ddl)
	at := slices.IndexFunc(tokens, func(t token) bool { return t.is("COLUMN") })
	altersColumn := at >= 1 && tokens[at-1].is("ALTER") && len(tokens) >= at+3
	if !altersColumn || tokens[at+2].is("ADD", "DROP") {
		return a, false
	}
	a.column, tokens = tokens[at+1].text, tokens[at+2:]
	if len(tokens) > 2 && tokens[1].is(".") {
		tokens = tokens[2:] // the type's schema
	}
	a.typeName, tokens = strings.ToLower(tokens[0].text), tokens[1:]
	if end := slices.IndexFunc(tokens, func(t token) bool { return t.is(")") }); end > 0 && tokens[0].is("(") {
		for _, t := range tokens[:end+1] {
			a.size += strings.ToLower(t.text)
		}
		tokens = tokens[end+1:]
	}
	if len(tokens) > 1 && tokens[0].is("COLLATE") {
		a.collation = tokens[1].text
	}
	return a, true
}

// noteAlteration takes a row of cdc.ddl_history. Retyped says that the server had
// to alter the change table for it.
func (d *definition) noteAlteration(ddl string, at lsn, retyped bool) {
	a, ok := alteredColumn(ddl)
	if !ok || !retyped && a.collation == "" {
		return
	}
	for _, c := range d.columns {
		if c.inSource != nil && foldName(c.inChange.name) == foldName(a.column) {
			d.retypings = append(d.retypings, source.Retyping{At: at.end(), Column: c.inChange.name, To: a.typeOf(c.inSource)})
		}
	}
}

// typeOf writes the declared type as baseType would. It can resolve only the column's
// present alias type and collation. Any other gives a type that is not known to keep the
// old values.
func (a alteration) typeOf(now *column) source.Type {
	declared := source.Type{SQL: a.typeName + a.size}
	const realBits = 24
	bits, err := strconv.Atoi(strings.Trim(a.size, "()"))
	switch {
	case now.userType != now.systemType && strings.EqualFold(a.typeName, now.typeName):
		declared.SQL, _ = now.baseType()
		declared.CodePage = now.textCodePage()
	case a.typeName == "float" && err == nil && bits <= realBits:
		declared.SQL = "real"
	case a.typeName == "float":
		declared.SQL = "float"
	case !slices.Contains([]string{"char", "varchar", "text"}, a.typeName):
	case a.collation == "" || strings.EqualFold(a.collation, now.collation) || strings.EqualFold(a.collation, "database_default"):
		declared.CodePage = now.textCodePage()
	default:
		declared.CodePage = -1
	}
	return declared
}

// textCodePage is zero for a column that takes any Unicode text, or none.
func (c *column) textCodePage() int {
	const utf8CodePage = 65001
	narrow := c.systemType == typeChar || c.systemType == typeVarChar || c.systemType == typeText
	if !narrow || c.codePage == utf8CodePage {
		return 0
	}
	return int(c.codePage)
}
