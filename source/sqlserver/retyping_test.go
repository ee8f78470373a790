package sqlserver

import "testing"

func TestAlteredColumnsAreReadFromTheirStatements(t *testing.T) {
	for ddl, want := range map[string]alteration{
		"ALTER TABLE t ALTER COLUMN v DATETIME2( 0 ) NOT NULL":                    {column: "v", typeName: "datetime2", size: "(0)"},
		"alter table [column] alter column [a]]b] [sys].[decimal](9, 2)":          {column: "a]b", typeName: "decimal", size: "(9,2)"},
		"ALTER TABLE t /* COLUMN */ ALTER COLUMN v varchar(MAX) COLLATE Thai_BIN": {column: "v", typeName: "varchar", size: "(max)", collation: "Thai_BIN"},
		"ALTER TABLE t ALTER COLUMN v dbo.Phone NULL WITH (ONLINE = ON)":          {column: "v", typeName: "phone"},
		"ALTER TABLE t ALTER COLUMN v ADD SPARSE":                                 {},
		"ALTER TABLE t DROP COLUMN v, w":                                          {},
		"ALTER TABLE t ADD v int":                                                 {},
	} {
		if got, ok := alteredColumn(ddl); got != want || ok != (want != alteration{}) {
			t.Errorf("%s: got %+v, %t, want %+v", ddl, got, ok, want)
		}
	}
}

func FuzzAlteredColumn(f *testing.F) {
	f.Add("ALTER TABLE t ALTER COLUMN [v] dbo.x(1,2) COLLATE c")
	f.Fuzz(func(t *testing.T, ddl string) {
		if a, ok := alteredColumn(ddl); !ok && a != (alteration{}) {
			t.Errorf("%q declares no type, but gave %+v", ddl, a)
		}
	})
}
