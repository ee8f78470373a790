package engine

import (
	"slices"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
)

func databaseViews() []catalogView {
	return []catalogView{
		{name: "schemas", rows: schemaRows, columns: `name sysname, schema_id int`},
		{name: "types", rows: typeRows, columns: `name sysname, schema_id int, ` + typeColumns + `, is_nullable bit?, is_user_defined bit, is_assembly_type bit`},
		{name: "default_constraints", ofTable: defaultRows, objectColumn: 3, columns: `object_id int, name sysname, schema_id int, parent_object_id int,
			parent_column_id int, definition nvarchar?, create_date datetime`},
		{name: "security_predicates", rows: predicateRows, columns: `object_id int, security_predicate_id int, target_object_id int, predicate_type int?, predicate_type_desc sysname?`},
		{name: "security_policies", rows: policyRows, columns: `object_id int, name sysname, schema_id int, create_date datetime, modify_date datetime, is_enabled bit, is_schema_bound bit`},
		{name: "database_permissions", rows: permissionRows, columns: `class tinyint, major_id int, minor_id int, grantee_principal_id int, permission_name sysname?, state_desc sysname?`},
		{name: "extended_properties", rows: propertyRows, columns: `class tinyint, major_id int, name sysname`},
		{name: "database_principals", rows: principalRows, columns: `name sysname, principal_id int, type char, type_desc sysname?, default_schema_name sysname?, is_fixed_role bit`},
	}
}

func serverViews() []catalogView {
	return []catalogView{
		{name: "databases", ofServer: true, rows: databaseRows, columns: `name sysname, database_id int, create_date datetime, collation_name sysname?,
			is_read_only bit?, state tinyint?, state_desc sysname?, snapshot_isolation_state tinyint?, is_read_committed_snapshot_on bit?,
			recovery_model_desc sysname?, is_cdc_enabled bit, is_published bit, replica_id uniqueidentifier?, source_database_id int?`},
		{name: "database_recovery_status", ofServer: true, rows: recoveryRows, columns: `database_id int, database_guid uniqueidentifier?,
			family_guid uniqueidentifier?, recovery_fork_guid uniqueidentifier?`},
		{name: "configurations", ofServer: true, rows: configurationRows, columns: `name sysname, value sql_variant?, minimum sql_variant?,
			maximum sql_variant?, value_in_use sql_variant?`},
		{name: "server_principals", ofServer: true, rows: loginRows, columns: `name sysname, type char, type_desc sysname?, is_disabled bit?`},
	}
}

func schemaRows(_ *binder, v *visit) (rows []store.Row) {
	for _, s := range v.state.Catalog.Schemas {
		rows = append(rows, store.Row{word(s.Name), number(s.ID)})
	}
	return rows
}

// types returns the system types, and the alias types that the login can see: permissions on
// tables do not show those.
func (v *visit) types() []store.Alias {
	if v.visibleTypes != nil {
		return v.visibleTypes
	}
	all := []store.Alias{{ID: sysnameTypeID, SchemaID: store.Sys, Name: "sysname", Base: sqltype.SysName()}}
	for _, kind := range sqltype.Kinds() {
		all = append(all, store.Alias{ID: int32(kind.UserTypeID()), SchemaID: store.Sys, Name: kind.String(), Base: widest(kind), Nullable: kind != sqltype.Timestamp})
	}
	for _, alias := range v.state.Catalog.Aliases {
		if v.rights.on(store.Grant{Permission: "VIEW DEFINITION", SchemaID: alias.SchemaID}) {
			all = append(all, alias)
		}
	}
	v.visibleTypes = all
	return all
}

// widest returns a system type as sys.types describes it.
func widest(kind sqltype.Kind) sqltype.Type {
	t := sqltype.Of(kind)
	switch {
	case kind.IsDecimal():
		t.Precision, t.Scale = 38, 38
	case t.Length > 0 && kind.IsUnicode():
		t.Length = 4000
	case t.Length > 0:
		t.Length = 8000
	}
	return t
}

func typeRows(_ *binder, v *visit) (rows []store.Row) {
	for _, t := range v.types() {
		rows = append(rows, slices.Concat(
			store.Row{word(t.Name), number(t.SchemaID)},
			typeCells(t.Base.Collate(v.db.Collation), t.ID),
			store.Row{flag(t.Nullable), flag(t.ID > sysnameTypeID), flag(t.Base.Kind.IsCLR())},
		))
	}
	return rows
}

func principalRows(_ *binder, v *visit) (rows []store.Row) {
	for _, p := range v.state.Catalog.Principals {
		fixed := p.ID >= store.FirstFixedRole
		if !fixed && p.ID > store.Sys && !slices.Contains(v.rights.roles, p.ID) && !v.rights.onDatabase("VIEW DEFINITION") {
			continue
		}
		code, kind := "S", "SQL_USER"
		if p.Role {
			code, kind = "R", "DATABASE_ROLE"
		}
		rows = append(rows, store.Row{word(p.Name), number(p.ID), typeCode(code), word(kind), nameOrNull(p.DefaultSchema), flag(fixed)})
	}
	return rows
}

// permissionRows shows the permissions of the user and its roles.
func permissionRows(_ *binder, v *visit) (rows []store.Row) {
	const databaseClass, objectClass, schemaClass = 0, 1, 3
	for _, g := range v.state.Catalog.Grants {
		if !slices.Contains(v.rights.roles, g.Principal) && !v.rights.onDatabase("VIEW DEFINITION") {
			continue
		}
		class, state := databaseClass, "GRANT"
		if g.ObjectID != 0 {
			class = objectClass
		} else if g.SchemaID != 0 {
			class = schemaClass
		}
		if g.Deny {
			state = "DENY"
		}
		rows = append(rows, store.Row{number(class), number(g.ObjectID + g.SchemaID), number(g.ColumnID), number(g.Principal), word(g.Permission), word(state)})
	}
	return rows
}

func databaseRows(b *binder, v *visit) (rows []store.Row) {
	alwaysSeen := []string{"master", "tempdb", b.session.Database()}
	for _, db := range b.session.engine.Databases() {
		if !v.rights.login.seesAllDatabases() && !slices.Contains(alwaysSeen, db.Name) {
			continue
		}
		c := b.stateOf(db).Catalog
		state, description := 0, "ONLINE"
		if c.Offline {
			state, description = 6, "OFFLINE"
		}
		rows = append(rows, store.Row{
			word(db.Name), number(db.ID), dateTime(db.Created), word(db.Collation.Name()),
			flag(c.ReadOnly), number(state), word(description), flag(c.SnapshotIsolation), flag(c.ReadCommittedSnapshot),
			word(c.Recovery), flag(c.CDCEnabled), flag(false), b.replicaID(db), sqltype.Null(),
		})
	}
	return rows
}

func recoveryRows(b *binder, _ *visit) (rows []store.Row) {
	for _, db := range b.session.engine.Databases() {
		c := db.State().Catalog
		rows = append(rows, store.Row{number(db.ID), c.GUID, c.Family, c.Fork})
	}
	return rows
}

func loginRows(b *binder, v *visit) (rows []store.Row) {
	e := b.session.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, l := range e.logins {
		if v.rights.login.sysadmin || l.name == v.rights.login.name || l.name == "sa" {
			rows = append(rows, store.Row{word(l.name), typeCode("S"), word("SQL_LOGIN"), flag(l.disabled)})
		}
	}
	return rows
}
