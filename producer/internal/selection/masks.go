package selection

import (
	"maps"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// SaltedHash is Debezium's hash of some columns of text.
type SaltedHash struct {
	Columns []string
	// Algorithm is a name of Java's, such as SHA-256. Version is 1 or 2.
	Algorithm string
	Version   int
	// SaltLine says which line of the pipeline's salts to use. Zero means the first.
	SaltLine int
}

// SourceTypes selects the columns whose fields name their declared types.
type SourceTypes struct {
	// Columns are names or globs of columns, and Types are those of their types.
	Columns, Types []string
}

// MaskRule asks for a mask of one column. Its Mask lacks what depends on the column's
// type or on a secret.
type MaskRule struct {
	Column string
	offsets.Mask
	SaltLine int
}

// maskRules returns what all of an entry's settings ask for, with the names as they were written.
func (s TableSettings) maskRules() (rules []MaskRule) {
	for _, name := range slices.Sorted(maps.Keys(s.Mask)) {
		rules = append(rules, MaskRule{Column: name, Mask: offsets.Mask{Method: offsets.Stars, Length: s.Mask[name]}})
	}
	for _, name := range s.Hash {
		rules = append(rules, MaskRule{Column: name, Mask: offsets.Mask{Method: offsets.KeyedHash}})
	}
	for _, hash := range s.SaltedHash {
		mask := offsets.Mask{Method: offsets.SaltedHash, Algorithm: hash.Algorithm, Version: hash.Version}
		for _, name := range hash.Columns {
			rules = append(rules, MaskRule{Column: name, Mask: mask, SaltLine: max(hash.SaltLine, 1)})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Truncate)) {
		rules = append(rules, MaskRule{Column: name, Mask: offsets.Mask{Method: offsets.Truncation, Length: s.Truncate[name]}})
	}
	return rules
}

// MaskedColumns returns the names and patterns under all of an entry's masks.
func (s TableSettings) MaskedColumns() []string { return ColumnsOf(s.maskRules()) }

// masksOf returns an entry's rules for the columns of one table.
func (e entry) masksOf(t Table, collation source.Collation) (rules []MaskRule) {
	for _, rule := range e.maskRules() {
		for _, name := range e.columnsOf(t, []string{rule.Column}, collation) {
			rule.Column = name
			rules = append(rules, rule)
		}
	}
	return rules
}

// ColumnsOf returns the column of each rule.
func ColumnsOf(rules []MaskRule) []string {
	names := make([]string, len(rules))
	for i, rule := range rules {
		names[i] = rule.Column
	}
	return names
}

// MaskOf returns, of the rules for a column, the first of those that reveal least.
func (s Settings) MaskOf(column string) (best MaskRule, found bool) {
	rank := func(rule MaskRule) []int {
		methods := []offsets.Method{offsets.Stars, offsets.KeyedHash, offsets.SaltedHash, offsets.Truncation}
		return []int{slices.Index(methods, rule.Method), rule.Length}
	}
	for _, rule := range s.Masks {
		better := !found || slices.Compare(rank(rule), rank(best)) < 0
		if better && ContainsFold([]string{rule.Column}, column) {
			best, found = rule, true
		}
	}
	return best, found
}
