package cdc

import (
	"math"
	"slices"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/engine"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
)

func functions() []engine.Function {
	lsn := []sqltype.Type{lsnType()}
	return []engine.Function{
		{Name: "fn_cdc_get_max_lsn", Result: lsnType(), Run: maxLSN},
		{Name: "fn_cdc_get_min_lsn", Params: []sqltype.Type{sqltype.SysName()}, Result: lsnType(), Run: minLSN},
		{Name: "fn_cdc_increment_lsn", Params: lsn, Result: lsnType(), Run: stepLSN(1, 0)},
		{Name: "fn_cdc_decrement_lsn", Params: lsn, Result: lsnType(), Run: stepLSN(math.MaxUint8, math.MaxUint8)},
		{Name: "fn_cdc_map_lsn_to_time", Params: lsn, Result: datetimeType(), Run: commitTime},
	}
}

func maxLSN(c engine.Caller, _ []sqltype.Value) (sqltype.Value, error) {
	mapping, err := metadata(c.State, timeMapping)
	if err != nil || mapping.Len() == 0 {
		return sqltype.Null(), err
	}
	return newestMapping(mapping)[mappingLSN], nil
}

// minLSN answers with zeros, not an error, for an instance that is unknown or gated.
func minLSN(c engine.Caller, args []sqltype.Value) (sqltype.Value, error) {
	if _, err := metadata(c.State, changeTables); err != nil {
		return sqltype.Null(), err
	}
	in := registryOf(c.State).named(c.Database, textOf(args[0]))
	if in == nil || !in.admits(c) {
		return zeroLSN(), nil
	}
	return startLSN(c.State, in)
}

// stepLSN adds delta to the last byte, and carries on to the left while a byte has wrapped around.
func stepLSN(delta, wrapped byte) func(engine.Caller, []sqltype.Value) (sqltype.Value, error) {
	return func(_ engine.Caller, args []sqltype.Value) (sqltype.Value, error) {
		if args[0].IsNull() {
			return sqltype.Null(), nil
		}
		lsn := args[0].Bytes()
		for i := range slices.Backward(lsn) {
			if lsn[i] += delta; lsn[i] != wrapped {
				break
			}
		}
		return sqltype.NewBytes(lsn), nil
	}
}

func commitTime(c engine.Caller, args []sqltype.Value) (sqltype.Value, error) {
	mapping, err := metadata(c.State, timeMapping)
	if err != nil {
		return sqltype.Null(), err
	}
	if row := mappingOf(mapping, args[0]); row != nil {
		return row[mappingEndTime], nil
	}
	return sqltype.Null(), nil
}
