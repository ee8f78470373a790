package openedge

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ctcast/ctcast/internal/client/odbc"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// publicSchema owns every table that was made with ABL.
const publicSchema = "PUB"

// The system's tables.
const (
	trackingName = "_Cdc-Change-Tracking"

	trackingTable    = `"PUB"."` + trackingName + `"`
	policyTable      = `"PUB"."_Cdc-Table-Policy"`
	fieldPolicyTable = `"PUB"."_Cdc-Field-Policy"`
	databaseTable    = `"PUB"."_Db"`
	fileTable        = `"PUB"."_File"`
	fieldTable       = `"PUB"."_Field"`
	indexTable       = `"PUB"."_Index"`
	indexFieldTable  = `"PUB"."_Index-Field"`
	transactionTable = `"PUB"."_Trans"`
	storageTable     = `"PUB"."_StorageObject"`
	areaTable        = `"PUB"."_Area"`
	areaStatusTable  = `"PUB"."_AreaStatus"`
	featureTable     = `"PUB"."_Database-Feature"`
	tagTable         = `"PUB"."_Sec-Auth-Tag"`
	grantedRoleTable = `"PUB"."_Sec-Granted-Role"`
)

var dialect = sqlreader.Dialect{
	Name: "OpenEdge",
	// A parameter needs no cast, as it takes the type of the column with which it is compared.
	Operand: func(marker string, _ source.Column) string { return marker },
	Explain: explain,
}

// explain classifies errors by their text, as the server gives most of them the SQLSTATE HY000.
func explain(err error) error {
	failure, ok := errors.AsType[*odbc.Error](err)
	if !ok || failure.Broken {
		return nil
	}
	says := func(words string) bool { return strings.Contains(strings.ToLower(failure.Message), words) }
	switch {
	case says("failure getting") && says("lock"), says("failure to acquire") && says("lock"):
		return source.Errorf(source.ErrBusy, "OpenEdge: %w", err)
	case says("exceeding its max length"):
		return sqlreader.Refusal(fmt.Errorf("OpenEdge: %w; ABL stored a value that is wider than the field's SQL width, so repair the widths with dbtool", err))
	case says("access denied") && says("(7512)"):
		return source.Errorf(source.ErrUnreadable, "OpenEdge: %w", err)
	case says("access denied"):
		return fmt.Errorf("OpenEdge refused the login: %w; check the user and the password", err)
	}
	return nil
}

// systemFault explains a failure to read the system's tables, which concerns
// the whole database.
func systemFault(err error) error {
	switch {
	case err == nil, sqlreader.Temporary(err):
		return err
	case errors.Is(err, source.ErrCatalogChanged):
		return errors.New(err.Error() + "; if Change Data Capture is not enabled, run proutil with -C enablecdc, as `ctcast setup-sql` shows")
	case errors.Is(err, source.ErrUnreadable):
		return errors.New(err.Error() + "; the login must read the schema and the CDC tables, and `ctcast setup-sql` prints the grants")
	}
	return err
}
