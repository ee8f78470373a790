package engine

import (
	"slices"
	"strings"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

func (b *binder) securityFunction(function string) *scalarFunction {
	name, text := sqltype.SysName(), textType()
	switch function {
	case "SUSER_NAME", "SUSER_SNAME", "SYSTEM_USER", "ORIGINAL_LOGIN":
		return fixed(name, sqltype.NewString(b.session.login))
	case "USER_NAME", "USER", "CURRENT_USER", "SESSION_USER":
		return b.inquiry(name, principalName, 1, intType())
	case "DATABASE_PRINCIPAL_ID", "USER_ID":
		return b.inquiry(intType(), principalID, 1, text)
	case "IS_MEMBER":
		return b.inquiry(intType(), isRoleMember, 0, text)
	case "IS_ROLEMEMBER":
		return b.inquiry(intType(), isRoleMember, 1, text, text)
	case "IS_SRVROLEMEMBER":
		return b.inquiry(intType(), func(v *visit, args []sqltype.Value) sqltype.Value {
			return sqltype.NewBool(v.rights.login.sysadmin || strings.EqualFold(goString(args[0]), "public"))
		}, 0, text)
	case "HAS_PERMS_BY_NAME":
		return &scalarFunction{result: intType(), params: slices.Repeat([]sqltype.Type{text}, 5), optional: 2, eval: b.hasPermission}
	}
	return nil
}

func principalName(v *visit, args []sqltype.Value) sqltype.Value {
	if len(args) == 0 {
		return sqltype.NewString(v.rights.user.Name)
	}
	for _, p := range v.state.Catalog.Principals {
		if int64(p.ID) == args[0].Int() {
			return sqltype.NewString(p.Name)
		}
	}
	return sqltype.Null()
}

func principalID(v *visit, args []sqltype.Value) sqltype.Value {
	p := v.rights.user
	if len(args) > 0 {
		p = v.state.Catalog.Principal(goString(args[0]))
	}
	if p == nil {
		return sqltype.Null()
	}
	return number(p.ID)
}

func isRoleMember(v *visit, args []sqltype.Value) sqltype.Value {
	role, member := v.state.Catalog.Principal(goString(args[0])), principalID(v, args[1:])
	if role == nil || member.IsNull() {
		return sqltype.Null()
	}
	return sqltype.NewBool(slices.Contains(rolesOf(v.state.Catalog, int32(member.Int())), role.ID))
}

// hasPermission is HAS_PERMS_BY_NAME(securable, class, permission [, column, 'COLUMN']).
func (b *binder) hasPermission(args []sqltype.Value) (sqltype.Value, error) {
	v, err := b.visit("")
	if err != nil {
		return sqltype.Null(), err
	}
	class, permission := strings.ToUpper(goString(args[1])), strings.ToUpper(goString(args[2]))
	name, _ := tsql.ParseObjectName(goString(args[0]))
	switch {
	case (class == "" || class == "SERVER") && permission == viewAnyDatabase:
		return sqltype.NewBool(v.rights.login.seesAllDatabases()), nil
	case (class == "" || class == "SERVER") && isServerPermission(permission):
		l := v.rights.login
		return sqltype.NewBool(l.sysadmin || slices.ContainsFunc(l.permissions, func(held string) bool { return covers(held, permission) })), nil
	case class == "DATABASE" && isDatabasePermission(permission):
		other, err := b.visit(name.Name)
		return sqltype.NewBool(err == nil && (args[0].IsNull() || name.Name != "") && other.rights.onDatabase(permission)), nil
	case permission == "UNMASK" && b.session.engine.config.UnmaskOnlyOnDatabase:
		return sqltype.Null(), nil
	case class == "SCHEMA" && isObjectPermission(permission):
		schema := v.state.Catalog.Schema(name.Name)
		return sqltype.NewBool(schema != nil && v.rights.on(store.Grant{Permission: permission, SchemaID: schema.ID})), nil
	case class == "OBJECT" && isObjectPermission(permission):
		return sqltype.NewBool(b.hasTablePermission(args[0], permission, args[3:])), nil
	}
	return sqltype.Null(), sqltype.Unsupported("HAS_PERMS_BY_NAME for %s on the class %s", permission, class)
}

func (b *binder) hasTablePermission(table sqltype.Value, permission string, column []sqltype.Value) bool {
	v, t := b.visibleTable(table)
	if t == nil {
		return false
	}
	if len(column) == 0 || column[0].IsNull() {
		return v.rights.onTable(permission, t)
	}
	name, _ := tsql.ParseObjectName(goString(column[0]))
	id, err := columnID(t, name.Name)
	return err == nil && v.rights.onColumn(permission, t, id)
}
