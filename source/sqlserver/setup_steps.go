package sqlserver

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/client/mssqlclient"
)

const (
	cdcIsOn = "EXISTS (SELECT 1 FROM sys.databases WHERE name = DB_NAME() AND is_cdc_enabled = 1)"

	// Set-up leaves these extended properties on its user, for the undo.
	createdUser, createdLogin = "ctcast_created_user", "ctcast_created_login"

	liftLimitSQL = "EXEC sys.sp_configure 'max text repl size', -1; RECONFIGURE;"
	// liftLimitOnRDS gives the largest value that RDS takes.
	liftLimitOnRDS = "set `max text repl size (b)` to 2147483647 in the instance's parameter group"
)

func (u *setup) user() string { return mssqlclient.QuoteName(u.account.Login) }

func (u *setup) userExists() string {
	return fmt.Sprintf("DATABASE_PRINCIPAL_ID(%s) IS NOT NULL", expression(u.account.Login))
}

// loginExists looks for a user on Azure SQL Database, where a user needs no login.
func (u *setup) loginExists() string {
	view := "server_principals"
	if u.platform == azureDatabase {
		view = "database_principals"
	}
	return fmt.Sprintf("EXISTS (SELECT 1 FROM sys.%s WHERE name = %s)", view, expression(u.account.Login))
}

func (u *setup) inMSDB(exists bool) string {
	condition := fmt.Sprintf("EXISTS (SELECT 1 FROM msdb.sys.database_principals WHERE name = %s)", expression(u.account.Login))
	if exists {
		return condition
	}
	return "NOT " + condition
}

// usesMSDB is false where the jobs' settings are elsewhere, or are the platform's own.
func (u *setup) usesMSDB() bool { return u.platform == ownServer || u.platform == managedInstance }

func (u *setup) writeHead(purpose ...string) {
	who := map[platform]string{
		ownServer:       "SQL Server: run it as a sysadmin.",
		managedInstance: "Azure SQL Managed Instance: run it as a sysadmin.",
		azureDatabase:   "Azure SQL Database (vCore, or S3 and above): run it in the database, as a db_owner.",
		amazonRDS:       "Amazon RDS for SQL Server: run it as the master user.",
	}
	u.comment(purpose...)
	u.comment("For "+who[u.platform], "It is one batch in UTF-8, and can be run again.")
	u.line("")
	// Azure SQL Database cannot switch databases, and USE cannot be spelt out.
	if database := u.account.Database; u.platform != azureDatabase && plain(database) {
		u.run("USE %s", mssqlclient.QuoteName(database))
	} else {
		u.refuse("DB_NAME() <> "+expression(database), "Connect to database %s, and run this again.", database)
	}
	u.line("DECLARE @sql nvarchar(max);")
}

func (u *setup) writeSetup() {
	u.writeHead("Prepares a database for ctcast. `ctcast setup-sql --undo` prints the way back.")
	if u.account.Proof == mssqlclient.ByPassword {
		u.section("Replace NULL with the new login's password, as N'...'. A login that exists keeps its own.")
		u.line("DECLARE @password nvarchar(128) = NULL;")
		u.refuse("ISNULL(@password, N'') = N'' AND NOT "+u.loginExists(), "Set @password in this script. Nothing was changed.")
	}
	u.line("")
	for _, t := range u.tables {
		u.refuse(fmt.Sprintf("OBJECT_ID(%s, N'U') IS NULL", expression(t.quoted())), "There is no table %s. Nothing was changed.", t)
	}
	u.writeLogin()
	u.writeCapture()
	u.writeRights()
	u.writeAdvice()
	u.writeVerification()
}

func (u *setup) writeCapture() {
	u.section("Capture. From here on, TRUNCATE TABLE and renaming a column fail on these tables,",
		"and the log is kept until it has been captured. A table that has CDC is left as it is.")
	if slices.ContainsFunc(u.tables, func(t tableName) bool { return len(u.excluded[t.String()]) > 0 }) {
		u.comment("Columns that table-settings exclude are left out.")
		u.line("DECLARE @columns nvarchar(max), @column int;")
	}
	u.comment("A deadlock can leave half a capture instance, which the next try drops.")
	u.retryDeadlocks(func() {
		u.switchDatabase("NOT "+cdcIsOn, "enable")
		for _, t := range u.tables {
			u.enableTable(t, u.excluded[t.String()])
		}
	})
}

// retryDeadlocks runs statements up to five times, with growing pauses. The CDC
// procedures give a deadlock numbers of their own, and quote 1205 in the message.
func (u *setup) retryDeadlocks(statements func()) {
	u.line("DECLARE @failures int = 0, @pause varchar(8);")
	u.block("WHILE 1 = 1\nBEGIN", "END;", func() {
		u.block("BEGIN TRY", "END TRY", func() {
			statements()
			u.line("BREAK;")
		})
		u.block("BEGIN CATCH", "END CATCH;", func() {
			u.when("@@TRANCOUNT > 0", "ROLLBACK")
			u.line("SET @failures = @failures + 1;")
			u.when("@failures = 5 OR ERROR_NUMBER() <> 1205 AND ERROR_MESSAGE() NOT LIKE N'%1205%'", "THROW")
			u.line("SET @pause = '00:00:0' + CAST(@failures AS char(1));")
			u.line("WAITFOR DELAY @pause;")
		})
	})
}

func (t tableName) objectID() string { return fmt.Sprintf("OBJECT_ID(%s)", expression(t.quoted())) }

func (u *setup) enableTable(t tableName, excluded []string) {
	untracked := fmt.Sprintf("EXISTS (SELECT 1 FROM sys.tables WHERE object_id = %s AND is_tracked_by_cdc = 0)", t.objectID())
	enable := t.procedureCall("sp_cdc_enable_table", t.instanceName()) + ", @role_name = NULL, @supports_net_changes = 0"
	u.block("IF "+untracked+"\nBEGIN", "END;", func() {
		u.when(instanceExists(t.instanceName(), t.objectID()), "%s", t.procedureCall("sp_cdc_disable_table", t.instanceName()))
		if len(excluded) == 0 {
			u.run("%s", enable)
			return
		}
		u.listColumns(t.objectID(), excluded)
		enable += ", @captured_column_list = @columns"
		if !plain(enable) {
			enable = fmt.Sprintf("SET @sql = %s; EXEC sys.sp_executesql @sql, N'@columns nvarchar(max)', @columns", expression(enable))
		}
		u.line("%s;", enable)
	})
}

// listColumns has the server set @columns, as the script is made without asking it.
// Names match by the database's collation, and in any letter case.
func (u *setup) listColumns(tableID string, excluded []string) {
	texts := make([]string, len(excluded))
	for i, name := range excluded {
		texts[i] = expression(name)
	}
	u.line(`SELECT @columns = N'', @column = 0;
WHILE @column IS NOT NULL
BEGIN
  SET @column = (SELECT MIN(column_id) FROM sys.columns WHERE object_id = %[1]s AND column_id > @column
    AND name NOT IN (%[2]s) AND name COLLATE Latin1_General_100_CI_AS NOT IN (%[2]s));
  SELECT @columns = @columns + CASE WHEN @columns = N'' THEN N'' ELSE N', ' END + QUOTENAME(name)
    FROM sys.columns WHERE object_id = %[1]s AND column_id = @column;
END;`, tableID, strings.Join(texts, ", "))
	// An empty list would capture them all.
	u.refuse("@columns = N''", "Every column of a table is excluded. Leave that table out of --tables.")
}

func (u *setup) switchDatabase(condition, verb string) {
	if u.platform == amazonRDS {
		u.when(condition, "EXEC msdb.dbo.rds_cdc_%s_db %s", verb, quoteText(u.account.Database))
	} else {
		u.when(condition, "EXEC sys.sp_cdc_%s_db", verb)
	}
}

func (u *setup) writeLogin() {
	u.section("The login. What is created here is marked, and the undo drops nothing else.")
	kind := "LOGIN"
	if u.platform == azureDatabase {
		kind = "USER"
	}
	create := fmt.Sprintf("CREATE %s %s ", kind, u.user())
	switch u.account.Proof {
	case mssqlclient.ByPassword:
		create = expression(create+"WITH PASSWORD = N") + " + QUOTENAME(@password, N'''')"
	case mssqlclient.ByWindows:
		create = expression(create + "FROM WINDOWS")
	case mssqlclient.ByEntra:
		create = expression(create + "FROM EXTERNAL PROVIDER")
	}
	u.line("DECLARE @new_user bit = CASE WHEN %s THEN 0 ELSE 1 END;", u.userExists())
	if u.platform == azureDatabase {
		u.when("@new_user = 1", "BEGIN SET @sql = %s; EXEC (@sql); END", create)
	} else {
		u.line("DECLARE @new_login bit = CASE WHEN %s THEN 0 ELSE 1 END;", u.loginExists())
		u.when("@new_login = 1", "%s", elsewhere("master", create))
	}
	// A batch goes on after most errors, such as that of a weak password.
	u.refuse("NOT "+u.loginExists(), "The login could not be created. Nothing was changed.")
	if u.platform != azureDatabase {
		u.when("@new_user = 1", "CREATE USER %[1]s FOR LOGIN %[1]s", u.user())
		u.mark("@new_user = 1 AND @new_login = 1", createdLogin)
	}
	u.mark("@new_user = 1", createdUser)
}

func (u *setup) mark(condition, property string) {
	u.when(condition, "EXEC sys.sp_addextendedproperty @name = %s, @level0type = 'USER', @level0name = %s", quoteText(property), quoteText(u.account.Login))
}

// declareMarked sets a variable to whether the user has a property.
func (u *setup) declareMarked(variable, property string) {
	u.line("DECLARE %s bit = (SELECT COUNT(*) FROM sys.extended_properties\n  WHERE class = 4 AND major_id = DATABASE_PRINCIPAL_ID(%s) AND name = %s);",
		variable, expression(u.account.Login), quoteText(property))
}

func (u *setup) writeRights() {
	u.section("The least rights: to read the change tables (those of every captured table), and these tables.")
	u.run("GRANT SELECT ON SCHEMA::cdc TO %s", u.user())
	for _, t := range u.tables {
		u.run("GRANT SELECT ON %s TO %s", t.quoted(), u.user())
	}
	if u.Monitoring {
		u.section("--monitoring: to see the capture job's scans, and how long changes are kept.")
		u.run("GRANT VIEW DATABASE STATE TO %s", u.user())
	}
	if u.Monitoring && u.usesMSDB() {
		u.when(u.inMSDB(false), "%s", elsewhere("msdb", expression(fmt.Sprintf("CREATE USER %[1]s FOR LOGIN %[1]s", u.user()))))
		u.when("OBJECT_ID(N'msdb.dbo.cdc_jobs') IS NOT NULL", "%s", elsewhere("msdb", expression("GRANT SELECT ON dbo.cdc_jobs TO "+u.user())))
	} else if u.Monitoring && u.platform == amazonRDS {
		u.comment("RDS owns the jobs, so only a db_owner sees the retention.")
	}
	if u.Purge || u.ManageCapture {
		u.section("--purge and --manage-capture call procedures that only a db_owner may call.", "This lets the login change anything in the database.")
		u.run("ALTER ROLE db_owner ADD MEMBER %s", u.user())
	}
}

// writeAdvice only suggests, as these settings concern every reader of the database.
func (u *setup) writeAdvice() {
	u.section("Advice. These settings concern every user of CDC here, so the script does not change them.")
	u.section("By default changes are kept for three days, published or not. To outlast a longer outage:",
		"  EXEC sys.sp_cdc_change_job @job_type = N'cleanup', @retention = 10080;")
	if u.platform == azureDatabase {
		u.section("Capture runs every 20 seconds, which cannot be changed. To let each run take more transactions:",
			"  EXEC sys.sp_cdc_change_job @job_type = N'capture', @maxtrans = 10000;")
		return
	}
	u.section("The capture job needs SQL Server Agent. Each scan takes up to 500 transactions (10,000 in",
		"SQL Server 2025), and the job pauses for five seconds after ten scans. For more throughput and",
		"less delay, change it, stop it, and once it has stopped start it:",
		"  EXEC sys.sp_cdc_change_job @job_type = N'capture', @maxtrans = 10000, @pollinginterval = 1;",
		"  EXEC sys.sp_cdc_stop_job @job_type = N'capture';",
		"  EXEC sys.sp_cdc_start_job @job_type = N'capture';")
	const large = "The application cannot write over 64 KiB to a captured (max), xml, text or image column. To lift that"
	switch u.platform {
	case amazonRDS:
		u.section("After a Multi-AZ failover RDS creates the jobs again. To have it keep that setting:",
			"  EXEC rdsadmin.dbo.rds_set_configuration 'cdc_capture_maxtrans', 10000;")
		u.section(large+",", liftLimitOnRDS+".")
		u.section("Every restore turns CDC off. Then run this script again, and `ctcast snapshot`.")
	case ownServer:
		u.section("In an availability group, create the login with the same SID on every replica, and the jobs",
			"on each new primary with sys.sp_cdc_add_job.")
		fallthrough
	default:
		u.section(large+":", "  "+liftLimitSQL)
	}
}

// writeVerification makes the script's end tell the outcome, as a batch goes on after most errors.
func (u *setup) writeVerification() {
	u.section("Verification. If it fails, see the errors before it, and run this again.")
	for _, t := range u.tables {
		u.refuse(fmt.Sprintf("NOT EXISTS (SELECT 1 FROM sys.tables t JOIN cdc.change_tables ct ON ct.source_object_id = t.object_id\n"+
			"    WHERE t.object_id = %s AND t.is_tracked_by_cdc = 1)", t.objectID()), "CDC is not enabled for table %s.", t)
	}
	u.refuse(fmt.Sprintf("NOT EXISTS (SELECT 1 FROM sys.database_permissions WHERE class = 3 AND major_id = SCHEMA_ID(N'cdc')\n"+
		"    AND grantee_principal_id = DATABASE_PRINCIPAL_ID(%s) AND permission_name = 'SELECT' AND state_desc <> 'DENY')", expression(u.account.Login)),
		"The login was not granted the right to read the change tables.")
	u.line("PRINT N'The database is set up. `ctcast check` tests it with the login.';")
}

func (u *setup) writeUndo() {
	u.writeHead("Takes back what `ctcast setup-sql` did. Stop ctcast first: unpublished changes are lost.")
	if u.platform != azureDatabase {
		u.section("Set this to 1 if the login also serves other databases.")
		u.line("DECLARE @keep_login bit = 0;")
	}
	u.section("A user that was there before stays, with rights that it may have had already. Set this to 1 to revoke them.")
	u.line("DECLARE @revoke bit = 0;")
	u.section("Only capture instances that set-up created are dropped, and CDC is turned off only if no other is left.")
	u.line("IF %s\nBEGIN", cdcIsOn)
	for _, t := range u.tables {
		u.when("EXISTS (SELECT 1 FROM cdc.change_tables WHERE capture_instance = "+quoteText(t.instanceName())+")",
			"%s", t.procedureCall("sp_cdc_disable_table", t.instanceName()))
	}
	u.switchDatabase("NOT EXISTS (SELECT 1 FROM cdc.change_tables)", "disable")
	u.line("END;")
	u.writeUndoOfLogin()
}

func (u *setup) writeUndoOfLogin() {
	u.section("The user and the login are dropped if set-up created them. The rights go with the user.")
	u.declareMarked("@drop_user", createdUser)
	if u.platform != azureDatabase {
		u.declareMarked("@drop_login", createdLogin)
	}
	if u.usesMSDB() {
		u.when("@drop_login = 1 AND @keep_login = 0 AND "+u.inMSDB(true), "%s", elsewhere("msdb", expression("DROP USER "+u.user())))
	}
	if u.platform != azureDatabase {
		u.when("@drop_login = 1 AND @keep_login = 0 AND "+u.loginExists(), "%s", elsewhere("master", expression("DROP LOGIN "+u.user())))
		u.refuse("@drop_login = 1 AND @keep_login = 0 AND "+u.loginExists(), "The login could not be dropped. Stop what uses it, and run this again.")
	}
	// The user goes last, as another try needs its marks.
	u.when("@drop_user = 1", "DROP USER %s", u.user())
	u.when("@revoke = 0 AND "+u.userExists(), "PRINT N'The user was there before set-up, and keeps its rights; see @revoke.'")
	u.line("IF @revoke = 1 AND %s\nBEGIN", u.userExists())
	u.when(cdcIsOn, "REVOKE SELECT ON SCHEMA::cdc FROM %s", u.user())
	for _, t := range u.tables {
		u.when(fmt.Sprintf("OBJECT_ID(%s, N'U') IS NOT NULL", expression(t.quoted())), "REVOKE SELECT ON %s FROM %s", t.quoted(), u.user())
	}
	if u.Monitoring {
		u.run("REVOKE VIEW DATABASE STATE FROM %s", u.user())
	}
	if u.Purge || u.ManageCapture {
		u.run("ALTER ROLE db_owner DROP MEMBER %s", u.user())
	}
	u.line("END;")
}
