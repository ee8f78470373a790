package openedge

import (
	"context"
	"time"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// policyState is what can change in a policy.
type policyState struct {
	current, active bool
	modified        int64
}

// policyStates are by policy id.
type policyStates map[string]policyState

// stateColumn is the state of a policy P. Proutil's deactivatecdc stops all capture,
// and leaves each _Policy-State as it is.
const stateColumn = `CASE WHEN (SELECT COUNT(*) FROM ` + featureTable + ` X WHERE X."_DBFeature_Name" = 'Change Data Capture' AND X."_DBFeature_Active" = '0') = 0
THEN P."_Policy-State" ELSE 1 END`

func (s *Source) readPolicyStates(ctx context.Context) (policyStates, error) {
	const statement = `SELECT P."_Policy-Id", P."_Policy-Instance", ` + stateColumn + `, P."_Last-Modified" FROM ` + policyTable + ` P`
	states := policyStates{}
	err := s.db.Query(ctx, statement, nil, func(r sqlreader.Record) error {
		states[r[0].Text()] = policyState{r[1].Int() == currentInstance, r[2].Int() == activeState, r[3].Time(time.UTC).UnixMilli()}
		return nil
	})
	return states, systemFault(err)
}

// of returns the state of a table's policy. It fails if the current policy is no longer
// the one that was listed.
func (states policyStates) of(d *definition) (policyState, error) {
	state := states[d.table.current.id]
	if !state.current {
		return state, changedDefinition(&d.capture)
	}
	return state, nil
}

const activateRemedy = "activate it with OpenEdge Management or ABL, or run proutil with -C activatecdc if CDC as a whole was deactivated"

func (p *policy) inactive() error {
	return source.Errorf(source.ErrUnreadable, "CDC policy %q is inactive, and records nothing; %s", p.name, activateRemedy)
}

// followEdition returns why the topic may differ from the table, if the definition
// is not the memo's. A unique index may have been gone for a while, a field made
// anew, or a policy in between may have lacked a field.
func (m *memo) followEdition(d *definition) (doubt string) {
	was := m.Edition
	m.Edition = d.edition
	switch was {
	case d.edition:
		return ""
	case "":
		return "an earlier release may have published its updates as partial rows"
	}
	return "its schema or its CDC policy has changed"
}

// follow fails with ErrMissed unless some policy has been recording ever since the
// memo was made. A pause is first only noted, so that it is stored.
func (m *memo) follow(d *definition, state policyState) error {
	p := d.table.current
	switch {
	case m.Paused:
		return source.Errorf(source.ErrMissed, "its CDC policy was inactive, and recorded nothing meanwhile; if it still is, %s", activateRemedy)
	case m.Policy != "" && d.table.policies[m.Policy] == nil:
		return source.Errorf(source.ErrMissed, "its CDC policy was deleted, and %q may have begun only later", p.name)
	case m.Policy == p.id && m.Modified != state.modified:
		m.Paused = true
	default:
		m.Policy = p.id
		m.Modified = state.modified
		m.Paused = !state.active
	}
	return nil
}
