package builtin

import (
	"math/big"
	"time"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

func timeFunction(name string) definition {
	switch name {
	case "DATEADD":
		return definition{3, 3, dateAdd}
	case "DATEDIFF":
		return definition{3, 3, dateDiff(sqltype.Of(sqltype.Int))}
	case "DATEDIFF_BIG":
		return definition{3, 3, dateDiff(sqltype.Of(sqltype.BigInt))}
	case "DATEPART":
		return definition{2, 2, datePart}
	case "YEAR", "MONTH", "DAY":
		return definition{1, 1, namedPart}
	case "TODATETIMEOFFSET":
		return definition{2, 2, withOffset(sameWallClock)}
	case "SWITCHOFFSET":
		return definition{2, 2, withOffset(time.Time.In)}
	case tsql.AtTimeZone:
		return definition{2, 2, atTimeZone}
	}
	return definition{}
}

const day = 24 * time.Hour

// moment converts an argument to a date or time type: text to textAs, and numbers to datetime.
func (b *binder) moment(arg int, textAs sqltype.Kind) sqltype.Type {
	switch t := b.args[arg]; {
	case t.Kind.IsTemporal():
		return t
	case t.Kind.IsString():
		return b.want(arg, sqltype.Of(textAs))
	}
	return b.want(arg, sqltype.Of(sqltype.DateTime))
}

// part reads the date part, which the parser passes as a string literal.
func (b *binder) part(args []sqltype.Value) string {
	if b.args[0].Kind.IsUnicode() {
		return b.args[0].Text(args[0])
	}
	return args[0].Raw()
}

// step returns the length of a date part, in months or else as a duration; both are zero if it has none.
func step(part string) (months int64, duration time.Duration) {
	switch part {
	case "year":
		return 12, 0
	case "quarter":
		return 3, 0
	case "month":
		return 1, 0
	case "week":
		return 0, 7 * day
	case "day", "dayofyear", "weekday":
		return 0, day
	case "hour":
		return 0, time.Hour
	case "minute":
		return 0, time.Minute
	case "second":
		return 0, time.Second
	case "millisecond":
		return 0, time.Millisecond
	case "microsecond":
		return 0, time.Microsecond
	case "nanosecond":
		return 0, time.Nanosecond
	}
	return 0, 0
}

// hasPart reports whether values of a type have a date part.
func hasPart(t sqltype.Type, part string) bool {
	if part == "tzoffset" {
		return t.Kind == sqltype.DateTimeOffset || t.Kind == sqltype.DateTime2
	}
	_, duration := step(part)
	if duration > 0 && duration < day {
		return t.Kind != sqltype.Date
	}
	return t.Kind != sqltype.Time
}

func (b *binder) unsupportedPart(part string, t sqltype.Type) error {
	return sqltype.Errorf(9810, "The datepart %s is not supported by date function %s for data type %s.", part, b.name, t.Kind)
}

func dateAdd(b *binder) (sqltype.Type, evaluator) {
	b.wantAll(sqltype.Int, 1)
	t := b.moment(2, sqltype.DateTime)
	coarse := t.Kind == sqltype.DateTime || t.Kind == sqltype.SmallDateTime
	return t, func(args []sqltype.Value) (sqltype.Value, error) {
		part, n, at := b.part(args), args[1].Int(), t.Time(args[2])
		switch months, duration := step(part); {
		case !hasPart(t, part), months == 0 && (duration == 0 || coarse && duration < time.Millisecond):
			return sqltype.Null(), b.unsupportedPart(part, t)
		case months > 0:
			at = addMonths(at, int(n*months))
		case duration >= time.Second:
			at = time.Unix(at.Unix()+n*int64(duration/time.Second), int64(at.Nanosecond())).In(at.Location())
		default:
			at = at.Add(time.Duration(n) * duration)
		}
		v, err := t.NewTime(at)
		if err != nil {
			return v, sqltype.Errorf(517, "Adding a value to a '%s' column caused an overflow.", t.Kind)
		}
		return v, nil
	}
}

// addMonths stops at the end of a shorter month, where AddDate would run into the next.
func addMonths(at time.Time, months int) time.Time {
	moved := at.AddDate(0, months, 0)
	if moved.Day() != at.Day() {
		return moved.AddDate(0, 0, -moved.Day())
	}
	return moved
}

// boundaries counts the starts of a date part from the Sunday before the year 1 to a moment.
func boundaries(at time.Time, months int64, duration time.Duration) *big.Int {
	at = at.UTC()
	if months > 0 {
		return big.NewInt((int64(at.Year())*12 + int64(at.Month()) - 1) / months)
	}
	n := big.NewInt(at.Unix() - time.Time{}.Add(-day).Unix())
	n.Mul(n, big.NewInt(int64(time.Second))).Add(n, big.NewInt(int64(at.Nanosecond())))
	return n.Div(n, big.NewInt(int64(duration)))
}

func dateDiff(result sqltype.Type) func(*binder) (sqltype.Type, evaluator) {
	return func(b *binder) (sqltype.Type, evaluator) {
		from, to := b.moment(1, sqltype.DateTimeOffset), b.moment(2, sqltype.DateTimeOffset)
		return result, func(args []sqltype.Value) (sqltype.Value, error) {
			months, duration := step(b.part(args))
			if months == 0 && duration == 0 {
				return sqltype.Null(), sqltype.Errorf(9806, "The datepart %s is not supported by date function %s.", b.part(args), b.name)
			}
			n := boundaries(to.Time(args[2]), months, duration)
			v, err := exact(result, n.Sub(n, boundaries(from.Time(args[1]), months, duration)))
			if err != nil {
				return v, sqltype.Errorf(535, "The %s function resulted in an overflow. The number of dateparts separating two date/time instances is too large.", b.name)
			}
			return v, nil
		}
	}
}

func datePart(b *binder) (sqltype.Type, evaluator) {
	t := b.moment(1, sqltype.DateTimeOffset)
	return sqltype.Of(sqltype.Int), func(args []sqltype.Value) (sqltype.Value, error) {
		return b.extract(b.part(args), t, args[1])
	}
}

func namedPart(b *binder) (sqltype.Type, evaluator) {
	t := b.moment(0, sqltype.DateTimeOffset)
	return sqltype.Of(sqltype.Int), func(args []sqltype.Value) (sqltype.Value, error) {
		return b.extract(b.name, t, args[0])
	}
}

func (b *binder) extract(part string, t sqltype.Type, v sqltype.Value) (sqltype.Value, error) {
	if !hasPart(t, part) {
		return sqltype.Null(), b.unsupportedPart(part, t)
	}
	return integer(partOf(t.Time(v), part))
}

// partOf starts weeks on Sunday, as the language us_english does.
func partOf(at time.Time, part string) int {
	switch part {
	case "year":
		return at.Year()
	case "quarter":
		return (int(at.Month()) + 2) / 3
	case "month":
		return int(at.Month())
	case "dayofyear":
		return at.YearDay()
	case "day":
		return at.Day()
	case "week":
		return (at.YearDay() + 12 - int(at.Weekday())) / 7
	case "iso_week":
		_, week := at.ISOWeek()
		return week
	case "weekday":
		return int(at.Weekday()) + 1
	case "hour":
		return at.Hour()
	case "minute":
		return at.Minute()
	case "second":
		return at.Second()
	case "tzoffset":
		_, offset := at.Zone()
		return offset / 60
	}
	_, fraction := step(part)
	return at.Nanosecond() / max(int(fraction), 1)
}
