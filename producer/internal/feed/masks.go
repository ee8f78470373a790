package feed

import (
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/format/pseudonym"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/selection"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// chooseMasks applies the settings that replace values. It also drops the indexes over
// masked columns, because a load stores the index's values of the row that it has reached.
func (s *Shape) chooseMasks(key []string, format schema.Format) error {
	s.masks = map[string]offsets.Mask{}
	for _, column := range s.Capture.Columns {
		rule, found := s.settings.MaskOf(column.Name)
		if !found {
			continue
		}
		inKey := slices.Contains(key, column.Name)
		if rule.Method == offsets.Truncation && s.lengthOf(column) <= rule.Length {
			// The mask is kept where it can be, so that widening the column does not hold the table.
			if !inKey && checkMaskable(column, rule.Method, format) == nil && column.Kind != source.UUID {
				s.masks[column.Name] = rule.Mask
			}
			continue
		}
		if inKey {
			return fault.Misconfiguredf("column %q is in its key, and rows could not be found by what `%s` leaves of it; under table-settings, "+
				"set `key` to the columns of another unique index, or to [] to publish without a key", column.Name, rule.Method)
		}
		if err := checkMaskable(column, rule.Method, format); err != nil {
			return err
		}
		s.masks[column.Name] = s.complete(rule, column)
		s.masked = append(s.masked, column.Name)
	}
	if len(s.masked) > 0 {
		s.dropIndexesOver(func(name string) bool { return slices.Contains(s.masked, name) })
	}
	return nil
}

// checkMaskable refuses a column that Debezium would publish as it is, despite the setting.
func checkMaskable(column source.Column, method offsets.Method, format schema.Format) error {
	isText := column.Kind == source.Text || column.Kind == source.UUID
	isBytes := column.Kind == source.Binary && format.Debezium.Binaries == ""
	if isText || method == offsets.KeyedHash || method == offsets.Truncation && isBytes {
		return nil
	}
	return fault.Misconfiguredf("`%s` cannot hide column %q, which is of type %s and not text; under table-settings, leave it out of `%[1]s`, "+
		"and use `exclude` or `hash` if it is to be hidden", method, column.Name, column.SQLType)
}

// complete adds what a hash needs.
func (s *Shape) complete(rule selection.MaskRule, column source.Column) offsets.Mask {
	mask := rule.Mask
	switch mask.Method {
	case offsets.KeyedHash:
		mask.SecretID = pseudonym.SecretID(s.secrets.Key)
	case offsets.SaltedHash:
		// Debezium cuts a hash to the length of its column.
		mask.SecretID, mask.Length = pseudonym.SecretID(s.secrets.Salt(rule.SaltLine)), min(pseudonym.Digits(mask.Algorithm), s.lengthOf(column))
	case offsets.Stars, offsets.Truncation:
	}
	return mask
}

// lengthOf returns the most characters, bytes or digits that a column's values have.
func (s *Shape) lengthOf(column source.Column) int {
	if declared, known := s.declarationOf(column.Name); known {
		return declared.Length
	}
	return column.Length()
}

// HidesNull reports whether a column has a value in the topic where the table has NULL.
func (s *Shape) HidesNull(column string) bool { return s.masks[column].Method == offsets.Stars }

// changeOfMask describes how a column that has a mask had another, or none.
func changeOfMask(name string, was, is offsets.Mask, record *offsets.Table) string {
	switch {
	case was == is:
		return ""
	case was.SameForm(is):
		return fmt.Sprintf("%s is not the one with which column %q was hashed", pseudonym.SecretFlag(is.Method), name)
	case was.Method != "":
		return fmt.Sprintf("column %q was %s, and would now be %s", name, describeMask(was), describeMask(is))
	case slices.Contains(record.Columns, name):
		return fmt.Sprintf("column %q is to be %s, and topic %s has its values, which stay there until they are compacted away", name, describeMask(is), record.Topic)
	}
	return ""
}

func describeMask(mask offsets.Mask) string {
	switch mask.Method {
	case offsets.Stars:
		return fmt.Sprintf("masked with %d asterisks", mask.Length)
	case offsets.SaltedHash:
		return fmt.Sprintf("hashed to %d digits of %s in version %d", mask.Length, mask.Algorithm, mask.Version)
	case offsets.Truncation:
		return fmt.Sprintf("truncated to a length of %d", mask.Length)
	default:
		return "hashed"
	}
}
