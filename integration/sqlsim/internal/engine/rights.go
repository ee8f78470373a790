package engine

import (
	"slices"
	"strings"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
)

// rights is what a login may do in one database.
type rights struct {
	catalog *store.Catalog
	login   login
	// user is nil if the login may not enter.
	user *store.Principal
	// roles holds the user and every role that it is in.
	roles []int32
	// grants holds those made to the roles, and those that fixed roles imply.
	grants []store.Grant
}

func (s *Session) isSysadmin() bool {
	l, _ := s.engine.login(s.login)
	return l.sysadmin
}

func (c Caller) rights() *rights { return c.session.rightsIn(c.State.Catalog, c.Database) }

func (s *Session) rightsIn(catalog *store.Catalog, db *store.Database) *rights {
	l, _ := s.engine.login(s.login)
	r := &rights{catalog: catalog, login: l}
	switch mapped := slices.IndexFunc(catalog.Principals, func(p store.Principal) bool { return p.Login == s.login }); {
	case l.sysadmin || db == s.temporary || db == s.tableVariables:
		r.user = catalog.Principal("dbo")
	case mapped >= 0:
		r.user = &catalog.Principals[mapped]
	case db.ID < firstUserDatabase:
		r.user = catalog.Principal("guest")
	default:
		return r
	}
	r.roles = rolesOf(catalog, r.user.ID)
	r.gatherGrants()
	return r
}

// rolesOf returns a principal, public, and the roles that those are in, directly or not.
func rolesOf(catalog *store.Catalog, id int32) []int32 {
	roles := []int32{id, store.Public}
	for i := 0; i < len(roles); i++ {
		for _, p := range catalog.Principals {
			for _, role := range p.MemberOf {
				if p.ID == roles[i] && !slices.Contains(roles, role) {
					roles = append(roles, role)
				}
			}
		}
	}
	return roles
}

func (r *rights) gatherGrants() {
	if r.user.ID == store.DBO {
		return
	}
	for _, g := range r.catalog.Grants {
		if slices.Contains(r.roles, g.Principal) {
			r.grants = append(r.grants, g)
		}
	}
	for _, p := range r.catalog.Principals {
		if p.ID >= store.FirstFixedRole && slices.Contains(r.roles, p.ID) {
			for _, permission := range fixedRolePermissions(p.Name) {
				r.grants = append(r.grants, store.Grant{Permission: permission, Deny: strings.HasPrefix(p.Name, "db_deny")})
			}
		}
	}
	for _, permission := range r.login.permissions {
		r.grants = append(r.grants, store.Grant{Permission: permission})
	}
}

func fixedRolePermissions(role string) []string {
	switch role {
	case "db_owner":
		return []string{"CONTROL"}
	case "db_datareader", "db_denydatareader":
		return []string{"SELECT"}
	case "db_datawriter", "db_denydatawriter":
		return []string{"INSERT", "UPDATE", "DELETE"}
	case "db_ddladmin":
		return []string{"ALTER ANY SCHEMA", "CREATE TABLE", "CREATE TYPE", "CREATE SCHEMA", "REFERENCES"}
	case "db_backupoperator":
		return []string{"BACKUP DATABASE"}
	case "db_accessadmin":
		return []string{"ALTER ANY USER"}
	}
	return []string{"ALTER ANY ROLE", "VIEW DEFINITION"}
}

// covers reports whether holding one permission implies another.
func covers(held, wanted string) bool {
	switch held {
	case wanted, "CONTROL":
		return true
	case "ALTER":
		return strings.HasPrefix(wanted, "ALTER ") || strings.HasPrefix(wanted, "CREATE ")
	case "VIEW ANY DEFINITION":
		return wanted == "VIEW DEFINITION"
	case "VIEW SERVER STATE":
		return wanted == "VIEW SERVER PERFORMANCE STATE" || covers("VIEW DATABASE STATE", wanted)
	case "VIEW DATABASE STATE", "VIEW SERVER PERFORMANCE STATE":
		return wanted == "VIEW DATABASE PERFORMANCE STATE"
	}
	return false
}

func (r *rights) isMember(role string) bool {
	p := r.catalog.Principal(role)
	return p != nil && slices.Contains(r.roles, p.ID)
}

// on decides a permission on a securable, given as the ids of a grant. A DENY at any level wins.
func (r *rights) on(wanted store.Grant) bool {
	if r.user == nil {
		return false
	}
	granted := r.user.ID == store.DBO
	for _, g := range r.grants {
		applies := (g.SchemaID == 0 || g.SchemaID == wanted.SchemaID) && (g.ObjectID == 0 || g.ObjectID == wanted.ObjectID) &&
			(g.ColumnID == 0 || g.ColumnID == wanted.ColumnID)
		implied := covers(g.Permission, wanted.Permission) || g.Permission == "ALTER ANY SCHEMA" && wanted.Permission == "ALTER" && wanted.SchemaID != 0
		if applies && implied {
			if g.Deny {
				return false
			}
			granted = true
		}
	}
	return granted
}

func (r *rights) onDatabase(permission string) bool {
	return permission == "CONNECT" && r.user != nil || r.on(store.Grant{Permission: permission})
}

func (r *rights) onColumn(permission string, t *store.Table, column int32) bool {
	return r.on(store.Grant{Permission: permission, SchemaID: t.SchemaID, ObjectID: t.ID, ColumnID: column})
}

func (r *rights) onTable(permission string, t *store.Table) bool { return r.onColumn(permission, t, 0) }

func (r *rights) onAnyColumn(permission string, t *store.Table) bool {
	return r.onTable(permission, t) || slices.ContainsFunc(t.Columns, func(c store.Column) bool { return r.onColumn(permission, t, c.ID) })
}

// sees applies metadata visibility: a table shows to those with some permission on it.
func (r *rights) sees(t *store.Table) bool {
	if slices.ContainsFunc(r.grants, func(g store.Grant) bool {
		return g.Deny && g.Permission == "VIEW DEFINITION" && (g.ObjectID == t.ID || g.SchemaID == t.SchemaID || g.SchemaID+g.ObjectID == 0)
	}) {
		return false
	}
	return slices.ContainsFunc([]string{"SELECT", "VIEW DEFINITION", "INSERT", "UPDATE", "DELETE", "ALTER", "REFERENCES"},
		func(permission string) bool { return r.onAnyColumn(permission, t) })
}

func (v *visit) require(permission string, t *store.Table) error {
	if v.rights.onTable(permission, t) {
		return nil
	}
	return v.denied(permission, t)
}

func (v *visit) denied(permission string, t *store.Table) error {
	return sqltype.Errorf(229, "The %s permission was denied on the object '%s', database '%s', schema '%s'.",
		permission, t.Name, v.db.Name, v.state.Catalog.SchemaName(t.SchemaID)).WithClass(14)
}

func (v *visit) databaseDenied(permission string) error {
	return sqltype.Errorf(262, "%s permission denied in database '%s'.", permission, v.db.Name).WithClass(14)
}

func (s *Session) noAccess(db *store.Database) error {
	return sqltype.Errorf(916, "The server principal \"%s\" is not able to access the database \"%s\" under the current security context.", s.login, db.Name).WithClass(14)
}

func notPermitted() error {
	return sqltype.Errorf(15247, "User does not have permission to perform this action.")
}

func cannotFind(kind, name string) error {
	return sqltype.Errorf(15151, "Cannot find the %s '%s', because it does not exist or you do not have permission.", kind, name)
}
