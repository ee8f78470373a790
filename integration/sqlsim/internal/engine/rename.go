package engine

import (
	"slices"
	"strings"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

// rename is sp_rename, for tables, columns and indexes.
func rename(c *Call) error {
	const missing = 15248
	kind, newName := strings.ToUpper(c.text("@objtype")), c.text("@newname")
	name, ok := tsql.ParseObjectName(c.text("@objname"))
	if !ok || newName == "" {
		return sqltype.Errorf(15253, "Syntax error parsing SQL identifier '%s'.", c.text("@objname"))
	}
	owner := tsql.ObjectName{Database: c.Database.Name, Schema: name.Database, Name: name.Schema}
	err := missingObject(missing, name)
	if kind == "" || kind == "OBJECT" {
		table := tsql.ObjectName{Database: c.Database.Name, Schema: name.Schema, Name: name.Name}
		err = c.batch.alter(table, missing, func(a *alteration) error { return a.renameTable(newName) })
	}
	if errorNumber(err) == missing && kind != "OBJECT" {
		err = c.batch.alter(owner, missing, func(a *alteration) error {
			if position := a.table.Column(name.Name); position >= 0 && (kind == "" || kind == "COLUMN") {
				return a.renameColumn(position, newName)
			}
			if a.table.Index(name.Name) != nil && (kind == "" || kind == "INDEX") {
				return a.renameIndex(name.Name, newName)
			}
			return missingObject(missing, name)
		})
	}
	if err != nil {
		return err
	}
	return c.batch.out.Message(15477, "Caution: Changing any part of an object name could break scripts and stored procedures.")
}

func nameInUse(name string) error {
	return sqltype.Errorf(15335, "Error: The new name '%s' is already in use and would cause a duplicate that is not permitted.", name)
}

// requireUnbound refuses another name for a table that a schema-bound policy filters.
func (a *alteration) requireUnbound() error {
	if policy, _ := a.writing.Catalog.FilterOn(a.table.ID); policy != nil && policy.SchemaBound {
		return sqltype.Errorf(15336, "Object '%s' cannot be renamed because the object participates in enforced dependencies.", a.table.Name)
	}
	return nil
}

// transfer moves the table to another schema, which drops the permissions on it.
func (a *alteration) transfer(name string) error {
	if err := a.requireUnbound(); err != nil {
		return err
	}
	c, err := a.writing.EditCatalog()
	if err != nil {
		return err
	}
	schema := c.Schema(name)
	if schema == nil || !a.visit.rights.on(store.Grant{Permission: "ALTER", SchemaID: schema.ID}) {
		return cannotFind("schema", name)
	}
	c.Grants = slices.DeleteFunc(c.Grants, func(g store.Grant) bool { return g.ObjectID == a.table.ID })
	err = a.edit(RenameTable, func(t *store.Table) error {
		t.SchemaID = schema.ID
		return nil
	}, nil)
	if errorNumber(err) == 2714 {
		return sqltype.Errorf(15530, "The object with name \"%s\" already exists.", a.table.Name)
	}
	return err
}

func (a *alteration) renameTable(name string) error {
	if err := a.requireUnbound(); err != nil {
		return err
	}
	err := a.edit(RenameTable, func(t *store.Table) error {
		t.Name = name
		return nil
	}, nil)
	if errorNumber(err) == 2714 {
		return nameInUse(name)
	}
	return err
}

func (a *alteration) renameColumn(position int, name string) error {
	if other := a.table.Column(name); other >= 0 && other != position {
		return nameInUse(name)
	}
	if a.dependent(position, func(u use) bool { return u.kind == inCheck || u.kind == inFormula || u.kind == inPolicy }) != "" {
		return sqltype.Errorf(15336, "Object '%s' cannot be renamed because the object participates in enforced dependencies.", a.table.Columns[position].Name)
	}
	return a.edit(RenameColumn, func(t *store.Table) error {
		t.Columns[position].Name = name
		return nil
	}, nil)
}

func (a *alteration) renameIndex(old, name string) error {
	if a.table.Index(name) != nil {
		return nameInUse(name)
	}
	return a.edit(AddIndex, func(t *store.Table) error {
		t.Index(old).Name = name
		return nil
	}, nil)
}
