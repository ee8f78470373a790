package engine

import (
	"slices"
	"strings"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

// login is a server principal.
type login struct {
	name, password, defaultDatabase string
	sysadmin, disabled              bool
	// deniedDatabases says that it is denied VIEW ANY DATABASE, which every login otherwise has.
	deniedDatabases bool
	// permissions is shared between copies: replace it, never change it.
	permissions []string
}

func (e *Engine) login(name string) (login, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	l, ok := e.logins[e.collation.Fold(name)]
	return l, ok
}

// editLogins runs a change that only a sysadmin may make. key is that of the named login.
func (b *batch) editLogins(name string, edit func(logins map[string]login, key string) error) error {
	if !b.session.isSysadmin() {
		return notPermitted()
	}
	e := b.session.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	return edit(e.logins, e.collation.Fold(name))
}

func (b *batch) editLogin(name string, edit func(*login)) error {
	return b.editLogins(name, func(logins map[string]login, key string) error {
		l, ok := logins[key]
		if !ok {
			return cannotFind("login", name)
		}
		edit(&l)
		logins[key] = l
		return nil
	})
}

func (b *batch) createLogin(s *tsql.CreateLogin) error {
	return b.editLogins(s.Name, func(logins map[string]login, key string) error {
		if _, taken := logins[key]; taken {
			return sqltype.Errorf(15025, "The server principal '%s' already exists.", s.Name)
		}
		logins[key] = login{name: s.Name, password: s.Password, defaultDatabase: s.DefaultDatabase}
		return nil
	})
}

func (b *batch) alterLogin(s *tsql.AlterLogin) error {
	return b.editLogin(s.Name, func(l *login) {
		if s.Password != nil {
			l.password = *s.Password
		}
		l.disabled = s.Disable || l.disabled && !s.Enable
	})
}

func (b *batch) dropLogin(name string) error {
	return b.editLogins(name, func(logins map[string]login, key string) error {
		l, ok := logins[key]
		if !ok {
			return cannotFind("login", name)
		}
		for _, s := range b.session.engine.sessions {
			if s.login == l.name && s.alive.Err() == nil {
				return sqltype.Errorf(15434, "Could not drop login '%s' as the user is currently logged in.", name)
			}
		}
		delete(logins, key)
		return nil
	})
}

func (b *batch) alterServerRole(s *tsql.AlterRole) error {
	if !strings.EqualFold(s.Role, "sysadmin") {
		return sqltype.Unsupported("the server role %s", s.Role)
	}
	return b.editLogin(s.Member, func(l *login) { l.sysadmin = !s.Drop })
}

const viewAnyDatabase = "VIEW ANY DATABASE"

func (l login) seesAllDatabases() bool { return l.sysadmin || !l.deniedDatabases }

func isServerPermission(name string) bool {
	return slices.Contains([]string{"VIEW SERVER STATE", "VIEW SERVER PERFORMANCE STATE", "VIEW ANY DEFINITION", viewAnyDatabase}, name)
}

func (b *batch) setServerPermissions(s *tsql.Permission) error {
	if b.session.Database() != "master" {
		return sqltype.Errorf(4621, "Permissions at the server scope can only be granted when the current database is master")
	}
	for _, name := range s.Principals {
		err := b.editLogin(name, func(l *login) {
			l.permissions = slices.DeleteFunc(slices.Clone(l.permissions), func(p string) bool { return slices.Contains(s.Permissions, p) })
			if slices.Contains(s.Permissions, viewAnyDatabase) {
				l.deniedDatabases = s.Action == tsql.Deny
			}
			if s.Action == tsql.Grant {
				l.permissions = append(l.permissions, s.Permissions...)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
