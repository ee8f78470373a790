package feed

import (
	"slices"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/selection"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// declare asks the source for its declarations, if the settings have a use for them.
func (s *Shape) declare(format schema.Format) error {
	wantsTypes := len(s.settings.SourceTypes.Columns)+len(s.settings.SourceTypes.Types) > 0
	switch {
	case s.Capture.Declarations == nil && wantsTypes:
		return fault.Misconfiguredf("its source does not tell its types as JDBC does; remove `source-types` under table-settings")
	case s.Capture.Declarations == nil && format.Debezium.SchemaChangeTopic != "":
		return fault.Misconfiguredf("its source does not tell its types as JDBC does; leave out --schema-change-topic")
	case s.Capture.Declarations != nil && (wantsTypes || len(s.settings.Masks) > 0):
		s.declared = s.Capture.Declarations()
	}
	for _, name := range s.settings.SourceTypes.Columns {
		if !selection.ContainsFold(s.known, name) {
			return fault.Misconfiguredf("`source-types` names column %q, which is not among the table's: %q; correct it under table-settings", name, s.known)
		}
	}
	return nil
}

func (s *Shape) declarationOf(column string) (source.Declaration, bool) {
	i := slices.IndexFunc(s.declared, func(d source.Declaration) bool { return d.Name == column })
	if i < 0 {
		return source.Declaration{}, false
	}
	return s.declared[i], true
}

// parameters returns what Debezium's schemas say of masks and source types, or nil if nothing.
// As in Debezium, a field has only one of them.
func (s *Shape) parameters(format schema.Format) map[string][]schema.Parameter {
	columns := slices.Clone(s.Capture.Columns)
	for _, computed := range s.Capture.Computed {
		columns = append(columns, computed.Column)
	}
	parameters := map[string][]schema.Parameter{}
	for _, column := range columns {
		rule, masked := s.settings.MaskOf(column.Name)
		declared, known := s.declarationOf(column.Name)
		cutsNothing := rule.Method == offsets.Truncation && s.lengthOf(column) <= rule.Length
		switch {
		case masked && (cutsNothing || rule.Method == offsets.KeyedHash):
		case masked:
			parameters[column.Name] = codec.MaskParameters(rule.Mask)
		case known && s.showsTypeOf(declared):
			parameters[column.Name] = codec.TypeParameters(declared, format)
		}
	}
	if len(parameters) == 0 {
		return nil
	}
	return parameters
}

func (s *Shape) showsTypeOf(column source.Declaration) bool {
	wanted := s.settings.SourceTypes
	matchesType := func(pattern string) bool { return len(source.Match(pattern, []string{column.TypeName})) > 0 }
	return selection.ContainsFold(wanted.Columns, column.Name) || slices.ContainsFunc(wanted.Types, matchesType)
}
