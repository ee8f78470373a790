package engine

import (
	"slices"
	"strings"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
)

// addPropertyProcedure has extended properties only for users, and without values.
func addPropertyProcedure() Procedure {
	return Procedure{Name: "sp_addextendedproperty", Run: addProperty, Params: []Param{
		{Name: "@name", Type: sqltype.SysName(), Required: true},
		{Name: "@level0type", Type: sqltype.SysName(), Required: true},
		{Name: "@level0name", Type: sqltype.SysName(), Required: true},
	}}
}

func addProperty(c *Call) error {
	name, kind, owner := c.text("@name"), c.text("@level0type"), c.text("@level0name")
	if !strings.EqualFold(kind, "USER") {
		return sqltype.Unsupported("an extended property of a %s", kind)
	}
	return c.batch.nested(c.Database, func(b *batch) error {
		return b.editCatalog(permissionToAlter(false), func(_ *binder, _ *visit, catalog *store.Catalog) error {
			user := catalog.Principal(owner)
			switch {
			case user == nil:
				return sqltype.Errorf(15135, "Object is invalid. Extended properties are not permitted on '%s', or the object does not exist.", owner)
			case slices.Contains(user.Properties, name):
				return sqltype.Errorf(15233, "Property cannot be added. Property '%s' already exists for '%s'.", name, owner)
			}
			user.Properties = append(slices.Clone(user.Properties), name)
			return nil
		})
	})
}

func propertyRows(_ *binder, v *visit) (rows []store.Row) {
	const principalClass = 4
	for _, p := range v.state.Catalog.Principals {
		for _, name := range p.Properties {
			if v.rights.onDatabase("VIEW DEFINITION") {
				rows = append(rows, store.Row{number(principalClass), number(p.ID), word(name)})
			}
		}
	}
	return rows
}
