package connectorconfig

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ctcast/ctcast/source"
)

type saltedHash struct {
	Columns   []string `yaml:"columns,flow"`
	Algorithm string   `yaml:"algorithm"`
	Version   int      `yaml:"version"`
	SaltLine  int      `yaml:"salt-line"`
}

type sourceTypes struct {
	Columns []string `yaml:"columns,flow,omitempty"`
	Types   []string `yaml:"types,flow,omitempty"`
}

// mapper is Debezium's word for a property that changes the values or the schemas of some columns.
type mapper struct {
	property string
	patterns patterns
	// kinds are those of the columns that it changes, or nil if it changes all.
	kinds []source.Kind
	apply func(entry *tableSettings, columns string)
}

const typesProperty = "datatype.propagate.source.type"

var (
	lengthProperty = regexp.MustCompile(`^column\.(?:truncate\.to|mask\.with)\.(\d{1,9})\.chars$`)
	hashProperty   = regexp.MustCompile(`^column\.mask\.hash\.(v2\.)?([^.]+)\.with\.salt\.(.+)$`)
)

// mappers returns them in the order in which Debezium tries them on a column.
func (t *Translation) mappers() (all []mapper) {
	c := t.connector
	for _, name := range slices.Concat(c.under("column.truncate."), c.under("column.mask.with."), c.under("column.propagate.source.type"), c.under("column.mask.hash.")) {
		m := mapper{property: name, kinds: []source.Kind{source.Text}}
		length, hash := lengthProperty.FindStringSubmatch(name), hashProperty.FindStringSubmatch(name)
		switch {
		case hash != nil:
			m.apply = t.hasher(hash[2], hash[1] != "", hash[3])
		case name == "column.propagate.source.type":
			m.kinds = nil
			m.apply = func(e *tableSettings, columns string) {
				e.SourceTypes.Columns = appendNew(e.SourceTypes.Columns, columns)
			}
		case length == nil:
			continue
		case strings.HasPrefix(name, "column.mask."):
			m.apply = func(e *tableSettings, columns string) { setLength(&e.Mask, columns, length[1]) }
		default:
			m.kinds = append(m.kinds, source.Binary)
			m.apply = func(e *tableSettings, columns string) { setLength(&e.Truncate, columns, length[1]) }
		}
		m.patterns = t.withoutDatabase(name, c.patterns(name))
		all = append(all, m)
	}
	return all
}

func setLength(lengths *map[string]int, columns, digits string) {
	if *lengths == nil {
		*lengths = map[string]int{}
	}
	(*lengths)[columns], _ = strconv.Atoi(digits) // lengthProperty allows few enough
}

func (t *Translation) hasher(algorithm string, v2 bool, salt string) func(*tableSettings, string) {
	return func(entry *tableSettings, columns string) {
		t.Salts = appendNew(t.Salts, salt)
		hash := saltedHash{Columns: []string{columns}, Algorithm: strings.ToUpper(algorithm), Version: 1, SaltLine: 1 + slices.Index(t.Salts, salt)}
		if v2 {
			hash.Version = 2
		}
		entry.SaltedHash = append(entry.SaltedHash, hash)
	}
}

func (t *Translation) translateMasks() {
	mappers := t.mappers()
	for _, m := range mappers {
		salts := len(t.Salts)
		t.applyMapper(m)
		if len(t.Salts) > salts {
			t.note(m.property, fmt.Sprintf("its salt is not written; give it to `run` as line %d of --hash-salt-file or CTCAST_HASH_SALT", len(t.Salts)))
		}
	}
	types := t.withoutDatabase(typesProperty, t.connector.patterns(typesProperty))
	t.applyRules(typesProperty, t.columnRules(typesProperty, types), func(entry *tableSettings, name string) {
		entry.SourceTypes.Types = appendNew(entry.SourceTypes.Types, name)
	})
	for _, table := range t.selection.selected {
		for _, column := range t.published(table) {
			name := table.String() + "." + column.Name
			typeName, _, _ := strings.Cut(column.SQLType, "(")
			t.compareMappers(name, mappers, types.match(table.String()+"."+typeName))
		}
	}
}

// applyMapper leaves out the columns that Debezium leaves as they are, since ctcast would refuse to mask them.
func (t *Translation) applyMapper(m mapper) {
	var rules []columnRule
	for _, rule := range t.columnRules(m.property, m.patterns) {
		suited, unsuited := t.columnsByKind(rule, m.kinds)
		if len(unsuited) == 0 {
			rules = append(rules, rule)
			continue
		}
		for table, columns := range suited {
			for _, column := range columns {
				m.apply(t.entry(table), column)
			}
		}
		effect := "Debezium publishes " + strings.Join(unsuited, ", ") + " unchanged because of the type, and so will ctcast"
		if rule.tables.plain(tableDots) != "" && rule.columns.plain(columnDots) != "" {
			t.note(m.property, effect)
		} else {
			t.needConsent(m.property, effect+"; the other columns are listed by name, so a later one is published unchanged until you list it")
		}
	}
	t.applyRules(m.property, rules, m.apply)
}

// columnsByKind returns, by their tables, the columns of a rule that have one of some kinds, and the full names of the rest.
func (t *Translation) columnsByKind(rule columnRule, kinds []source.Kind) (suited map[string][]string, unsuited []string) {
	suited = map[string][]string{}
	for _, table := range t.selection.selected {
		for _, column := range t.published(table) {
			switch name := table.String(); {
			case !rule.tables.match(name) || !rule.columns.match(column.Name):
			case kinds == nil || slices.Contains(kinds, column.Kind):
				suited[name] = append(suited[name], column.Name)
			default:
				unsuited = append(unsuited, name+"."+column.Name)
			}
		}
	}
	return suited, unsuited
}

// compareMappers asks for consent if several match a column, as Debezium applies only the first.
func (t *Translation) compareMappers(column string, mappers []mapper, byType bool) {
	matching := slices.DeleteFunc(slices.Clone(mappers), func(m mapper) bool { return !m.patterns.match(column) })
	masks := slices.DeleteFunc(slices.Clone(matching), func(m mapper) bool { return m.kinds == nil })
	if len(masks) > 0 && (len(matching) > 1 || byType) {
		t.needConsent(masks[0].property, column+" matches several rules, of which Debezium applies the first; ctcast applies the one that hides most, and adds the source type if asked")
	}
}
