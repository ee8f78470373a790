package sqlserver

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget"
	"github.com/ctcast/ctcast/source"
)

// tagWidth is the room for a declaration, which precedes a staged variant's text.
const tagWidth = 20

// variantType returns the type in which a variant's text is to be stored. Events
// name only the base type, so its size is taken from the value.
func variantType(v source.Value, c collation) sqltarget.Type {
	d := declaration{name: string(v.Bytes[:v.Int]), collation: c}
	text := v.Bytes[v.Int:]
	switch d.name {
	case "char":
		d.size = max(c.bytes(text), 1)
	case "nchar":
		d.size = max(utf16Units(text), 1)
	case "binary":
		d.size = max((len(text)-len("0x"))/2, 1)
	case "varchar", "varbinary":
		d.size = maxInlineBytes
	case "nvarchar":
		d.size = maxInlineBytes / 2
	case "decimal", "numeric":
		_, fraction, _ := strings.Cut(string(text), ".")
		d.size = maxPrecision
		d.scale = len(fraction)
	case "time", "datetime2", "datetimeoffset":
		d.size = maxTimeScale
	}
	return d.describe()
}

func checkVariant(v source.Value) error {
	name := string(v.Bytes[:v.Int])
	t := declaration{name: name, size: 1}.describe()
	if t.Kind == 0 || slices.Contains([]string{"sql_variant", "text", "ntext", "image", "xml", "json", "hierarchyid", "geometry", "geography"}, name) {
		return errors.New("sql_variant cannot hold the value's base type")
	}
	return nil
}

// variants stages one column's variants, and notes the types that occur.
type variants struct {
	collation collation
	byTag     map[string]sqltarget.Type
}

func (vs *variants) encode(v source.Value) string {
	t := variantType(v, vs.collation)
	tag, _, _ := strings.Cut(t.SQL, collateClause)
	vs.byTag[tag] = t
	return fmt.Sprintf("%-*s%s", tagWidth, tag, v.Bytes[v.Int:])
}

func splitStaged(staged string) (tag, text string) {
	return fmt.Sprintf("CAST(%s AS nvarchar(%d))", staged, tagWidth), fmt.Sprintf("SUBSTRING(%s, %d, %d)", staged, tagWidth+1, 3*maxInlineBytes)
}

// cast has a branch for each type that encode has met.
func (vs *variants) cast(staged string) string {
	if len(vs.byTag) == 0 {
		return "CAST(NULL AS sql_variant)"
	}
	tag, text := splitStaged(staged)
	var branches strings.Builder
	for _, name := range slices.Sorted(maps.Keys(vs.byTag)) {
		t := vs.byTag[name]
		value := cast(text, t)
		switch t.Kind {
		case source.Binary:
			value = fmt.Sprintf("CONVERT(%s, %s, 1)", name, text)
		case source.Text:
			value = fmt.Sprintf("CAST(%s AS %s)", text, name)
		}
		fmt.Fprintf(&branches, " WHEN N'%s' THEN CAST(%s AS sql_variant)", name, value)
	}
	return "CASE " + tag + branches.String() + " END"
}

func (vs *variants) loss(staged string) (condition, advice string) {
	tag, text := splitStaged(staged)
	return fmt.Sprintf("(%[1]s LIKE N'char%%' OR %[1]s LIKE N'varchar%%') AND %s", tag, lostInCodePage(text, vs.collation)),
		"the text has a character that the database's code page lacks; replay into a database with the source's collation"
}

// selectVariant reads "base type:text". The driver would drop the base type.
func selectVariant(name string) string {
	return fmt.Sprintf(`%[2]s + N':' + CASE
	WHEN %[2]s IN (N'float', N'real') THEN CONVERT(nvarchar(max), CAST(%[1]s AS float), 3)
	WHEN %[2]s IN (N'money', N'smallmoney') THEN CAST(CAST(%[1]s AS decimal(19,4)) AS nvarchar(max))
	WHEN %[2]s IN (N'datetime', N'smalldatetime') THEN CAST(CAST(%[1]s AS datetime2(3)) AS nvarchar(max))
	WHEN %[2]s = N'date' THEN CAST(CAST(%[1]s AS date) AS nvarchar(max))
	WHEN %[2]s = N'time' THEN CAST(CAST(%[1]s AS time(7)) AS nvarchar(max))
	WHEN %[2]s = N'datetime2' THEN CAST(CAST(%[1]s AS datetime2(7)) AS nvarchar(max))
	WHEN %[2]s = N'datetimeoffset' THEN CAST(CAST(%[1]s AS datetimeoffset(7)) AS nvarchar(max))
	WHEN %[2]s IN (N'binary', N'varbinary') THEN CONVERT(nvarchar(max), CAST(%[1]s AS varbinary(8000)), 1)
	ELSE CAST(%[1]s AS nvarchar(max)) END`, name, "CAST(SQL_VARIANT_PROPERTY("+name+", 'BaseType') AS nvarchar(128))")
}

// normalVariant gives what selectVariant has read the spelling of events.
func normalVariant(read string) string {
	base, text, _ := strings.Cut(read, ":")
	switch base {
	case "float":
		text = shortest(text, 64)
	case "real":
		text = shortest(text, 32)
	case "binary", "varbinary", "uniqueidentifier":
		text = strings.ToLower(text)
	case "smalldatetime", "datetime", "datetime2", "datetimeoffset":
		text = strings.ReplaceAll(strings.Replace(text, " ", "T", 1), " ", "")
	}
	return base + ":" + text
}

func shortest(text string, bits int) string {
	number, err := strconv.ParseFloat(text, bits)
	if err != nil {
		return text
	}
	return strconv.FormatFloat(number, 'g', -1, bits)
}
