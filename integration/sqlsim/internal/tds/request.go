package tds

import "github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"

const (
	procedureByID    = 0xffff
	paramByReference = 0x01
	callSeparator    = 0xff

	requestBegin    = 5
	requestCommit   = 7
	requestRollback = 8
	flagBeginAgain  = 0x01
)

// afterHeaders skips the headers that start every request.
func afterHeaders(body []byte) *decoder {
	d := &decoder{rest: body}
	d.bytes(d.number(4) - 4)
	return d
}

func parseBatch(body []byte) (string, error) {
	d := afterHeaders(body)
	text := d.text((len(d.rest) + 1) / 2)
	return text, d.err
}

type call struct {
	procedure string
	params    []Param
}

// parseCalls gives text without a known collation that of the database.
func parseCalls(body []byte, collation *sqltype.Collation) ([]call, error) {
	d := afterHeaders(body)
	var calls []call
	for len(d.rest) > 0 {
		c := call{procedure: d.procedureName()}
		d.number(2) // Options, none of which changes the answer.
		for len(d.rest) > 0 && d.rest[0] != callSeparator {
			c.params = append(c.params, d.param(collation))
		}
		d.bytes(min(1, len(d.rest)))
		calls = append(calls, c)
	}
	return calls, d.err
}

func (d *decoder) procedureName() string {
	if units := d.number(2); units != procedureByID {
		return d.text(units)
	}
	id := d.number(2)
	name := map[int]string{10: "sp_executesql", 11: "sp_prepare", 12: "sp_execute", 13: "sp_prepexec", 15: "sp_unprepare"}[id]
	if name == "" {
		d.fail(sqltype.Unsupported("cursors (procedure %d)", id))
	}
	return name
}

func (d *decoder) param(collation *sqltype.Collation) Param {
	p := Param{Name: d.text(d.number(1))}
	status := d.number(1)
	if p.Output = status == paramByReference; status > paramByReference {
		d.fail(sqltype.Unsupported("default and encrypted parameters"))
	}
	p.Type, p.Value = d.typedValue(collation)
	return p
}

func parseTransaction(body []byte) ([]Transaction, error) {
	d := afterHeaders(body)
	var steps []Transaction
	switch kind := d.number(2); kind {
	case requestBegin:
	case requestCommit, requestRollback:
		steps = []Transaction{{Op: Commit + TransactionOp(kind-requestCommit)}}
		if name := d.text(d.number(1)); name != "" && kind == requestRollback {
			d.fail(sqltype.Unsupported("rolling back by name in a transaction manager request"))
		}
		if d.number(1)&flagBeginAgain == 0 {
			return steps, d.err
		}
	default:
		d.fail(sqltype.Unsupported("transaction manager request %d", kind))
	}
	steps = append(steps, Transaction{Op: Begin, Isolation: d.number(1)})
	return steps, d.err
}
