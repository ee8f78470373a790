package cdc

import (
	"slices"
	"strings"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/engine"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
)

// findAllChanges finds an instance's function fn_cdc_get_all_changes, through which Debezium 1.x reads.
func findAllChanges(c engine.Caller, schema, name string) (*engine.TableFunction, error) {
	instanceName, hasPrefix := strings.CutPrefix(name, "fn_cdc_get_all_changes_")
	in := registryOf(c.State).named(c.Database, instanceName)
	if schema != schemaName || !hasPrefix || in == nil {
		return nil, nil
	}
	if !in.admits(c) {
		return nil, sqltype.Errorf(229, "The SELECT permission was denied on the object '%s', database '%s', schema 'cdc'.", name, c.Database.Name)
	}
	changes, err := changeTableOf(c.State, in)
	if err != nil {
		return nil, err
	}
	const filterLength = 30
	f := &engine.TableFunction{Params: []sqltype.Type{lsnType(), lsnType(), sqltype.Sized(sqltype.NVarChar, filterLength)}}
	for _, column := range shownByFunction(in, changes.Columns) {
		f.Columns = append(f.Columns, engine.Column{Name: column.Name, Type: column.Type, Nullable: true})
	}
	f.Rows = func(args []sqltype.Value) ([]store.Row, error) {
		return allChanges(c, in, changes, args[0], args[1], textOf(args[2]))
	}
	return f, nil
}

// shownByFunction leaves out __$end_lsn and __$command_id.
func shownByFunction[T any](in *instance, all []T) []T {
	return slices.Concat(all[:startLSNColumn+1], all[seqvalColumn:firstCapturedColumn+len(in.columns)])
}

func allChanges(c engine.Caller, in *instance, changes *store.Table, from, to sqltype.Value, filter string) (rows []store.Row, _ error) {
	oldest, err := startLSN(c.State, in)
	if err != nil {
		return nil, err
	}
	newest, err := maxLSN(c, nil)
	if err != nil {
		return nil, err
	}
	bounds := []sqltype.Value{oldest, from, to, newest}
	inRange := !slices.ContainsFunc(bounds, sqltype.Value.IsNull) && slices.IsSortedFunc(bounds, compareLSN)
	if !inRange || filter != "all" && filter != "all update old" {
		return nil, sqltype.Errorf(313, "An insufficient number of arguments were supplied for the procedure or function cdc.fn_cdc_get_all_changes_ ... .")
	}
	for row := range changes.Rows() {
		wanted := filter != "all" || operation(row[operationColumn].Int()) != beforeUpdate
		if wanted && compareLSN(from, row[startLSNColumn]) <= 0 && compareLSN(row[startLSNColumn], to) <= 0 {
			rows = append(rows, shownByFunction(in, row))
		}
	}
	return rows, nil
}
