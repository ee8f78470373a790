package config

import "github.com/ctcast/ctcast/source/qlik"

// QlikKind is the --source-kind of Qlik Replicate's change tables.
const QlikKind = "qlik"

func (s *Settings) qlikSettings() []setting {
	s.Qlik = qlik.Defaults()
	q := &s.Qlik
	return []setting{
		{Source, "source-kind", choice(&s.SourceKind, []option[string]{{"native", ""}, {QlikKind, QlikKind}}),
			"whose change tables to read: the database's own, or Qlik Replicate's"},
		{Source, "qlik-suffix", text(&q.Suffix, "text"), "suffix of the names of Replicate's change tables"},
		{Source, "qlik-header-prefix", text(&q.HeaderPrefix, "text"), "prefix of the header columns in Replicate's change tables"},
		{Source, "qlik-settle", durationOrZero(&q.Settle), "how long to delay each change, in case Replicate still writes an earlier one"},
		{Source, "qlik-late-window", durationOrZero(&q.LateWindow), "how far back ctcast keeps looking for changes that Replicate wrote later than --qlik-settle allows"},
		{Source, "qlik-whole-rows", toggle(&q.WholeRows), "declare that Replicate's source logs every column, so that ctcast need not look up whether a NULL is real"},
	}
}
