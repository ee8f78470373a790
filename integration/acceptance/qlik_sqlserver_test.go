package acceptance

import (
	"fmt"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestQlikOnSQLServerReadsAliasTypesAndRowversionWithOnlyTheRightToSelect(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Set("source-kind", "qlik")
	env.Set("qlik-settle", "0")
	env.Exec(`CREATE TYPE dbo.label FROM nvarchar(30)`)
	env.Exec(`CREATE TABLE dbo.items (id int PRIMARY KEY, name dbo.label, owner sysname, version rowversion);
		CREATE TABLE dbo.items__ct (header__change_seq varchar(35) NOT NULL, header__change_oper varchar(1) NOT NULL,
			id int, name dbo.label, owner sysname, version binary(8));
		INSERT dbo.items (id, name, owner) VALUES (1, N'Ada', N'Bo')`)
	env.Exec(fmt.Sprintf(`CREATE LOGIN %[1]s WITH PASSWORD = 'Secret-1x'; CREATE USER %[1]s FOR LOGIN %[1]s;
		GRANT SELECT ON dbo.items TO %[1]s; GRANT SELECT ON dbo.items__ct TO %[1]s`, env.Name))
	env.MustRun("run", "--until-caught-up", "--source", env.SourceURLAs(env.Name, "Secret-1x"))
	env.WantEvents("dbo.items", fmt.Sprintf("r {id=1 name=Ada owner=Bo version=%#x}", harness.Value[[]byte](env, `SELECT version FROM dbo.items`)))
}
