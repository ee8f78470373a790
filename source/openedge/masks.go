package openedge

import (
	"context"
	"strings"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

const maskingFeatureSQL = `SELECT 1 FROM ` + featureTable + ` F WHERE F."_DBFeature_Name" = 'Dynamic Data Masking'`

// maskingTagsSQL selects, while Dynamic Data Masking is active, the authorization
// tags for which the login has no role.
const maskingTagsSQL = `SELECT DISTINCT T."_Auth-tag" FROM ` + tagTable + ` T
WHERE NOT EXISTS (` + maskingFeatureSQL + ` AND F."_DBFeature_Active" = '0')
AND NOT EXISTS (SELECT 1 FROM ` + tagTable + ` A INNER JOIN ` + grantedRoleTable + ` G ON G."_Role-name" = A."_Role-name"
WHERE A."_Auth-tag" = T."_Auth-tag" AND G."_Grantee" = USER) ORDER BY 1`

var maskingTables = []string{tagTable, grantedRoleTable}

// checkUnmasked fails with ErrUnreadable if OpenEdge may mask a table's values for
// the login.
func (s *Source) checkUnmasked(ctx context.Context, table *file) error {
	if !table.maskable {
		return nil
	}
	return s.checkExempt(ctx)
}

// checkExempt requires the login to be exempt from every mask. A masked value looks like
// a real one, and Progress documents no SQL that shows which fields have a mask.
func (s *Source) checkExempt(ctx context.Context) error {
	var tags []string
	err := s.db.Query(ctx, maskingTagsSQL, nil, func(r sqlreader.Record) error {
		tags = append(tags, r[0].Text())
		return nil
	})
	switch {
	case sqlreader.Temporary(err):
		return err
	case err != nil:
		return source.Errorf(source.ErrUnreadable, "the database has Dynamic Data Masking, and the login cannot see whether that applies to it (%s); "+
			"run GRANT SELECT ON each of %s TO the login", err.Error(), strings.Join(maskingTables, ", "))
	case tags != nil:
		return source.Errorf(source.ErrUnreadable, "its values may be masked, as the login has no role with authorization tags %q; "+
			"grant it such roles, and leave fields that must stay hidden out with `exclude` under table-settings", tags)
	}
	return nil
}

// findMasking marks the tables that are maskable, and returns the fault that they
// share, if there is one.
func (s *Source) findMasking(ctx context.Context, tables []*file) (fault, err error) {
	enabled, err := s.db.QueryRow(ctx, maskingFeatureSQL+` AND F."_DBFeature_Enabled" = '1'`, nil)
	if err != nil || enabled == nil {
		return nil, systemFault(err)
	}
	for _, table := range tables {
		table.maskable = strings.EqualFold(table.owner, publicSchema)
	}
	fault = s.checkExempt(ctx)
	if sqlreader.Temporary(fault) {
		return nil, fault
	}
	return fault, nil
}
