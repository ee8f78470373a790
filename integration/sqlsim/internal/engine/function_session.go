package engine

import (
	"time"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
)

// The release that the simulator imitates.
const (
	productMajorVersion = "16"
	productVersion      = productMajorVersion + ".0.4135.4"
	edition             = "Developer Edition (64-bit)"
	serverName          = "sqlsim"
)

// niladic is a function without arguments.
func niladic(result sqltype.Type, value func() sqltype.Value) *scalarFunction {
	return &scalarFunction{result: result, eval: func([]sqltype.Value) (sqltype.Value, error) { return value(), nil }}
}

func fixed(result sqltype.Type, value sqltype.Value) *scalarFunction {
	return niladic(result, func() sqltype.Value { return value })
}

func (b *binder) sessionFunction(name string) *scalarFunction {
	s, identity := b.session, sqltype.Type{Kind: sqltype.Numeric, Precision: 38}
	switch name {
	case "@@ROWCOUNT":
		return fixed(intType(), number(s.rowCount))
	case "ROWCOUNT_BIG":
		return fixed(bigintType(), number(s.rowCount))
	case "@@TRANCOUNT":
		return fixed(intType(), number(s.transaction.depth))
	case "XACT_STATE":
		if s.transaction.doomed {
			return fixed(sqltype.Of(sqltype.SmallInt), number(-1))
		}
		return fixed(sqltype.Of(sqltype.SmallInt), number(min(s.transaction.depth, 1)))
	case "@@SPID":
		return fixed(sqltype.Of(sqltype.SmallInt), number(s.id))
	case "@@LOCK_TIMEOUT":
		return fixed(intType(), number(s.options.lockTimeout.Milliseconds()))
	case "@@TEXTSIZE":
		return fixed(intType(), number(s.options.textSize))
	case "@@IDENTITY":
		return fixed(identity, s.lastIdentity)
	case "SCOPE_IDENTITY":
		return fixed(identity, b.scopeIdentity)
	case "SESSION_CONTEXT": // nothing sets one
		return &scalarFunction{result: sqltype.Of(sqltype.Variant), params: []sqltype.Type{sqltype.SysName()}, eval: func([]sqltype.Value) (sqltype.Value, error) {
			return sqltype.Null(), nil
		}}
	case "@@SERVERNAME":
		return fixed(sqltype.SysName(), sqltype.NewString(serverName))
	case "@@VERSION":
		return fixed(sqltype.Sized(sqltype.NVarChar, 300), sqltype.NewString("Microsoft SQL Server 2022 (simulated) - "+productVersion+" (X64)\n\t"+edition))
	}
	return nil
}

func (b *binder) errorFunction(name string) *scalarFunction {
	caught := func(result sqltype.Type, part func(*sqltype.Error) sqltype.Value) *scalarFunction {
		if b.caught == nil {
			return fixed(result, sqltype.Null())
		}
		return fixed(result, part(b.caught))
	}
	switch name {
	case "@@ERROR":
		return fixed(intType(), number(b.session.lastError))
	case "ERROR_NUMBER":
		return caught(intType(), func(e *sqltype.Error) sqltype.Value { return number(e.Number) })
	case "ERROR_MESSAGE":
		return caught(sqltype.Sized(sqltype.NVarChar, 4000), func(e *sqltype.Error) sqltype.Value { return sqltype.NewString(e.Message) })
	}
	return nil
}

func (b *binder) clockFunction(name string) *scalarFunction {
	e := b.session.engine
	clock := func(kind sqltype.Kind, zone *time.Location) *scalarFunction {
		t := sqltype.Of(kind)
		return &scalarFunction{result: t, eval: func([]sqltype.Value) (sqltype.Value, error) { return t.NewTime(e.Now().In(zone)) }}
	}
	switch name {
	case "GETDATE", "CURRENT_TIMESTAMP":
		return clock(sqltype.DateTime, e.zone)
	case "GETUTCDATE":
		return clock(sqltype.DateTime, time.UTC)
	case "SYSDATETIME":
		return clock(sqltype.DateTime2, e.zone)
	case "SYSUTCDATETIME":
		return clock(sqltype.DateTime2, time.UTC)
	case "SYSDATETIMEOFFSET":
		return clock(sqltype.DateTimeOffset, e.zone)
	case "CURRENT_TIMEZONE_ID":
		if !e.config.NoTimeZoneID {
			return fixed(sqltype.Sized(sqltype.NVarChar, 256), sqltype.NewString(e.config.TimeZone))
		}
	}
	return nil
}
