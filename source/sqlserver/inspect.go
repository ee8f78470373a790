package sqlserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/client/mssqlclient"
	"github.com/ctcast/ctcast/source"
)

const serverSQL = `SELECT CAST(SERVERPROPERTY('ProductVersion') AS nvarchar(128)), CAST(SERVERPROPERTY('Edition') AS nvarchar(128)),
  CAST(SERVERPROPERTY('EngineEdition') AS int), DB_ID(N'rdsadmin'), USER_NAME(), IS_MEMBER(N'db_owner'),
  SCHEMA_ID(N'cdc'), is_cdc_enabled,
  CAST(DATABASEPROPERTYEX(DB_NAME(), 'Updateability') AS nvarchar(20)), CAST(DATABASEPROPERTYEX(DB_NAME(), 'Collation') AS nvarchar(128)),
  CAST(COLLATIONPROPERTY(CAST(DATABASEPROPERTYEX(DB_NAME(), 'Collation') AS nvarchar(128)), 'CodePage') AS int)
FROM sys.databases WHERE name = DB_NAME()`

// The values of EngineEdition that matter.
const (
	standardEngine = 2
	expressEngine  = 4
	azureEngine    = 5
)

// server is what a login can learn of its server, its database and itself.
type server struct {
	version, edition string
	engine           int64
	onRDS            bool
	// user is quoted.
	user                string
	owner               bool
	hasCDCSchema, cdcOn bool
	readOnly            bool
	collation           string
	codePage            int64
}

// inspection collects findings. Each step has a statement or a few of its own,
// so that one which is refused does not keep the others from running.
type inspection struct {
	source *Source
	server
	needs    source.Needs
	loading  []string
	tables   []inspected
	findings []source.Finding
}

// Inspect finds what only SQL Server's catalog shows; see source.Inspection.
func (s *Source) Inspect(ctx context.Context, request source.Inspection) ([]source.Finding, error) {
	n := &inspection{source: s, needs: request.Needs, loading: request.Loading}
	if err := s.pool.do(ctx, n.readServer); err != nil {
		return nil, err
	}
	n.checkEdition()
	n.checkOwnership()
	if err := n.readTables(ctx, request.Tables); err != nil || len(n.tables) == 0 {
		return n.findings, err
	}
	for _, step := range []struct {
		check, passed string
		run           func(context.Context) error
	}{
		{rightsCheck, "the login can read the tables, and any changes captured from them", n.checkRights},
		{columnsCheck, "capture keeps every published column as it is", n.checkColumns},
		{writesCheck, "CDC does not limit the size of the values that the application writes", n.checkWrites},
		{rowSecurityCheck, "row-level security hides no rows", n.checkRowSecurity},
	} {
		if err := step.run(ctx); ctx.Err() != nil || errors.Is(err, source.ErrUnavailable) {
			return n.findings, err
		} else if err != nil {
			n.add(source.LevelUnavailable, step.check, "", "not checked: "+err.Error(), "")
		}
		n.pass(step.check, step.passed)
	}
	return n.findings, nil
}

// The names of checks.
const (
	editionCheck     = "edition"
	rightsCheck      = "rights"
	columnsCheck     = "columns"
	writesCheck      = "writes"
	rowSecurityCheck = "row-security"
)

func (n *inspection) add(level source.Level, check, subject, cause, remedy string) {
	n.findings = append(n.findings, source.Finding{Level: level, Check: check, Subject: subject, Cause: cause, Remedy: remedy})
}

func (n *inspection) pass(check, cause string) {
	if !slices.ContainsFunc(n.findings, func(f source.Finding) bool { return f.Check == check }) {
		n.add(source.LevelOK, check, "", cause, "")
	}
}

func (n *inspection) readServer(c *conn) error {
	row, err := c.queryRow(serverSQL)
	if err != nil || row == nil {
		return err
	}
	n.server = server{
		version: row.text(0), edition: row.text(1), engine: row.int(2), onRDS: row[3] != nil,
		user: mssqlclient.QuoteName(row.text(4)), owner: row.int(5) == 1,
		hasCDCSchema: row[6] != nil, cdcOn: row.bool(7), readOnly: row.text(8) == "READ_ONLY", collation: row.text(9), codePage: row.int(10),
	}
	return nil
}

// hasCDC goes by the edition: Standard has had CDC since 2016 SP1, and Express and Web never.
func (s server) hasCDC() bool {
	var major, minor, build int
	_, _ = fmt.Sscanf(s.version, "%d.%d.%d", &major, &minor, &build) // every server has this form
	switch {
	case s.cdcOn:
		return true
	case s.engine == expressEngine, strings.HasPrefix(s.edition, "Web"):
		return false
	}
	return s.engine != standardEngine || slices.Compare([]int{major, minor, build}, []int{13, 0, 4001}) >= 0
}

func (n *inspection) checkEdition() {
	described := fmt.Sprintf("SQL Server %s, %s", n.version, n.edition)
	if !n.hasCDC() {
		n.add(source.LevelProblem, editionCheck, "", described+", has no change data capture",
			"use the Enterprise or Developer edition, or Standard from 2016 SP1")
	}
	n.pass(editionCheck, described)
	if n.hasCDCSchema && !n.cdcOn {
		n.add(source.LevelProblem, editionCheck, "", "the database has a schema named cdc of its own, so CDC cannot be enabled",
			"move its objects elsewhere, and drop it and any user named cdc")
	}
}

func (n *inspection) checkOwnership() {
	var flags []string
	if n.needs.Purge {
		flags = append(flags, "--purge")
	}
	if n.needs.ManageCapture {
		flags = append(flags, "--manage-capture")
	}
	switch asked := strings.Join(flags, " and "); {
	case asked == "":
	case n.readOnly:
		n.add(source.LevelProblem, rightsCheck, "", asked+" cannot work on a database that is read-only", "connect to the primary, or leave that out")
	case !n.owner:
		n.add(source.LevelProblem, rightsCheck, "", asked+" cannot work unless the login is a db_owner", "ALTER ROLE db_owner ADD MEMBER "+n.user+";")
	}
}
