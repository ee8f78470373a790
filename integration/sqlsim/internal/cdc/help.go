package cdc

import (
	"slices"
	"strings"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/engine"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
)

func helpProcedures() []engine.Procedure {
	return []engine.Procedure{{Name: "sp_cdc_help_change_data_capture", Run: helpInstances, Params: []engine.Param{
		optional("@source_schema", sqltype.SysName()), optional("@source_name", sqltype.SysName()),
	}}}
}

// helpCopies names the columns that the help procedure takes from cdc.change_tables.
func helpCopies() []string {
	return []string{
		"capture_instance", "object_id", "source_object_id", "start_lsn", "end_lsn", "supports_net_changes",
		"has_drop_pending", "role_name", "index_name", "filegroup_name", "create_date",
	}
}

// helpInstances silently leaves out the instances whose gate the caller does not pass.
func helpInstances(call *engine.Call) error {
	described, err := metadata(call.State, changeTables)
	if err != nil {
		return notEnabled(call.Database)
	}
	instances := registryOf(call.State).all()
	if !call.Arg("@source_schema").IsNull() || !call.Arg("@source_name").IsNull() {
		source, err := sourceTable(call.State, call)
		if err != nil {
			return err
		}
		instances = slices.Clone(registryOf(call.State)[source.ID])
	}
	slices.SortFunc(instances, func(a, b *instance) int { return strings.Compare(a.name, b.name) })
	var rows []store.Row
	for _, in := range slices.DeleteFunc(instances, func(in *instance) bool { return !in.admits(call.Caller) }) {
		row, err := helpRow(call.State, described, in)
		if err != nil {
			return err
		}
		rows = append(rows, row)
	}
	columns := []engine.Column{resultColumn("source_schema", sqltype.SysName()), resultColumn("source_table", sqltype.SysName())}
	for _, name := range helpCopies() {
		columns = append(columns, resultColumn(name, described.Columns[described.Column(name)].Type))
	}
	list := nvarchar(sqltype.Max)
	return call.Result(append(columns, resultColumn("index_column_list", list), resultColumn("captured_column_list", list)), rows)
}

func helpRow(state *store.State, described *store.Table, in *instance) (store.Row, error) {
	description, err := describe(state, in)
	if err != nil {
		return nil, err
	}
	source := state.Table(in.source)
	row := store.Row{sqltype.NewString(state.Catalog.SchemaName(source.SchemaID)), sqltype.NewString(source.Name)}
	for _, name := range helpCopies() {
		row = append(row, description[described.Column(name)])
	}
	for _, name := range []string{indexColumns, capturedColumns} {
		t, err := metadata(state, name)
		if err != nil {
			return nil, err
		}
		var quoted []string
		for column := range rowsAbout(t, in.changeTable) {
			quoted = append(quoted, "["+strings.ReplaceAll(textOf(column[t.Column("column_name")]), "]", "]]")+"]")
		}
		row = append(row, optionalText(strings.Join(quoted, ", ")))
	}
	return row, nil
}
