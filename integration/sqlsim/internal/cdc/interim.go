package cdc

import (
	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
)

// damageForeignText takes char and varchar values through the database's code
// page, as capture's interim storage has no collation of its own.
func (im *imager) damageForeignText(row store.Row) {
	for i := range im.columns {
		at := firstCapturedColumn + i
		own := im.target.Columns[at].Type
		if own.Kind != sqltype.Char && own.Kind != sqltype.VarChar || row[at].IsNull() {
			continue
		}
		interim := own
		interim.Collation = im.interim
		row[at] = own.NewText(interim.Text(interim.NewText(own.Text(row[at]))))
	}
}
