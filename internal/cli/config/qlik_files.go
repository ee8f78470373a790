package config

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ctcast/ctcast/source/qlik/files"
)

func (s *Settings) qlikFileSettings() []setting {
	s.qlikFiles = files.Defaults()
	s.qlikFiles.HeaderColumns = nil // a list adds to what it has
	f, csv := &s.qlikFiles, &s.qlikFiles.Dialect
	return []setting{
		{Source, "qlik-copied-folder", toggle(&f.CopiedFolder), "for Replicate's files without metadata files: declare that the folder is a copy, and has no change files of earlier full loads"},
		{Source, "qlik-csv-encoding", text(&f.Encoding, "name"), "code page of Replicate's CSV files, such as windows-1252"},
		{Source, "qlik-csv-field-delimiter", text(&csv.FieldDelimiter, "text"), `for Replicate's CSV files without metadata files: the task's field delimiter, such as ; or \t or 0x01`},
		{Source, "qlik-csv-record-delimiter", text(&csv.RecordDelimiter, "text"), "for Replicate's CSV files without metadata files: the task's record delimiter"},
		{Source, "qlik-csv-null", text(&csv.NullValue, "text"), "for Replicate's CSV files without metadata files: the task's null value (default: an empty field)"},
		{Source, "qlik-csv-quote", text(&csv.QuoteChar, "text"), "for Replicate's CSV files without metadata files: the task's quote character"},
		{Source, "qlik-csv-escape", text(&csv.EscapeChar, "text"), "for Replicate's CSV files without metadata files: the task's quote escape character"},
		{Source, "qlik-header-columns", &list{target: &f.HeaderColumns, kind: "names"}, "for Replicate's files without metadata files: the header columns of change files, in order (default: all seven)"},
	}
}

// typesField reads a table's columns and their types, in order.
func typesField(types *[]files.TypedColumn) field {
	return field{"types", func(mapping *yaml.Node) error {
		return eachEntry(mapping, asIs, func(name, value *yaml.Node) error {
			if value.Kind != yaml.ScalarNode {
				return errors.New("expected each column with its type, as in `id: INT4`")
			}
			*types = append(*types, files.TypedColumn{Name: name.Value, Type: value.Value})
			return nil
		})
	}}
}

// ReadsQlikFiles reports whether --source is Replicate's target folder rather than its target database.
func (s *Settings) ReadsQlikFiles() bool {
	scheme := s.Source.Scheme()
	isStore := slices.Contains([]string{"file", "s3", "s3a", "gs", "az", "azblob", "abfs", "abfss"}, scheme)
	// A connection string must never be taken for a path, which messages show.
	firstPart, _, _ := strings.Cut(strings.ReplaceAll(s.Source.URL, `\`, "/"), "/")
	isPath := scheme == "" && !strings.Contains(firstPart, "=")
	return s.SourceKind == QlikKind && (isStore || isPath)
}

// QlikFiles joins the settings of Replicate's files to those of any Replicate task.
func (s *Settings) QlikFiles() files.Config {
	c, task := s.qlikFiles, s.Qlik
	c.Location, c.Keys = strings.TrimSpace(s.Source.URL), map[string][]string{}
	c.Suffix = task.Suffix
	c.HeaderPrefix = task.HeaderPrefix
	c.Settle = task.Settle
	c.LateWindow = task.LateWindow
	c.WholeRows = task.WholeRows
	if c.HeaderColumns == nil {
		c.HeaderColumns = files.Defaults().HeaderColumns
	}
	for pattern, table := range s.Pipeline.TableSettings {
		c.Keys[pattern] = table.Key
	}
	return c
}
