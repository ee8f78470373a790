package builtin_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/builtin"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

type typed struct {
	typ   sqltype.Type
	value sqltype.Value
}

// evaluate computes literals, casts and calls; only a call may fail without failing the test.
func evaluate(t *testing.T, e tsql.Expr) (result typed, err error) {
	t.Helper()
	switch e := e.(type) {
	case *tsql.Call:
		return call(t, e)
	case *tsql.Unary:
		result.typ, result.value, err = sqltype.NumberLiteral("-" + e.Operand.(*tsql.Literal).Text)
	case *tsql.Cast:
		from, _ := evaluate(t, e.Operand)
		if result.typ, err = sqltype.Parse(e.Type.Name, e.Type.Args, 30); err == nil {
			result.value, err = sqltype.Convert(from.value, from.typ, result.typ, sqltype.Explicit)
		}
	case *tsql.Literal:
		switch e.Kind {
		case tsql.NullLiteral:
		case tsql.StringLiteral, tsql.UnicodeLiteral:
			result.typ, result.value = sqltype.StringLiteral(e.Text, e.Kind == tsql.UnicodeLiteral, sqltype.DefaultCollation())
		case tsql.BinaryLiteral:
			result.typ, result.value = sqltype.BinaryLiteral([]byte(e.Text))
		default:
			result.typ, result.value, err = sqltype.NumberLiteral(e.Text)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return result, nil
}

func call(t *testing.T, c *tsql.Call) (typed, error) {
	t.Helper()
	var types []sqltype.Type
	var values []sqltype.Value
	for _, e := range c.Args {
		arg, err := evaluate(t, e)
		if err != nil {
			return arg, err
		}
		types, values = append(types, arg.typ), append(values, arg.value)
	}
	f, err := builtin.Lookup(c.Name.Name, types, sqltype.DefaultCollation())
	if f == nil {
		return typed{}, errors.Join(err, errors.New("not bound"))
	}
	value, err := f.Eval(values)
	return typed{f.Result, value}, err
}

func answer(t *testing.T, expression string) string {
	t.Helper()
	batch, err := tsql.Parse("SELECT " + expression)
	if err != nil {
		t.Fatal(err)
	}
	result, err := evaluate(t, batch.Statements[0].(*tsql.Query).Select.Items[0].Expr)
	switch e, isSQL := errors.AsType[*sqltype.Error](err); {
	case isSQL:
		return fmt.Sprint("error ", e.Number)
	case err != nil:
		return err.Error()
	case result.value.IsNull():
		return "NULL"
	}
	return result.typ.Kind.String() + " " + result.typ.Text(result.value)
}

func expectAnswers(t *testing.T, answers map[string]string) {
	t.Helper()
	for expression, want := range answers {
		if got := answer(t, expression); got != want {
			t.Errorf("%s: got %q, want %q", expression, got, want)
		}
	}
}

func TestTextFunctionsFollowSQLServer(t *testing.T) {
	expectAnswers(t, map[string]string{
		"LEFT('héllo', 2)":                        "varchar hé",
		"RIGHT(N'αβγ', 9)":                        "nvarchar αβγ",
		"RIGHT(12345, 2)":                         "varchar 45",
		"LEFT('a', -1)":                           "error 536",
		"LEFT('a')":                               "error 174",
		"SUBSTRING('abcdef', -1, 4)":              "varchar ab",
		"SUBSTRING(N'abcdef', 5, 9)":              "nvarchar ef",
		"LEN(N' a  ')":                            "int 2",
		"LEN(N'😀')":                               "int 2",
		"LEN(CAST('a' AS text))":                  "error 8116",
		"LEN(NULL)":                               "NULL",
		"REVERSE(N'αβγ')":                         "nvarchar γβα",
		"LEN(REPLICATE('abc', 5000))":             "int 7998",
		"REPLICATE('a', -1)":                      "NULL",
		"CONCAT('a', NULL, 1.50, N'ж')":           "nvarchar a1.50ж",
		"UPPER('é')":                              "varchar É",
		"REPLACE('aXbx', 'x', '--')":              "varchar a--b--",
		"CHARINDEX('B', 'abcb', 3)":               "int 4",
		"CHAR(128)":                               "char €",
		"CHAR(256)":                               "NULL",
		"UNICODE(NCHAR(55357))":                   "int 55357",
		"QUOTENAME('a]b')":                        "nvarchar [a]]b]",
		"DATALENGTH(SUBSTRING(0x01020304, 2, 2))": "int 2",
		"LEN(REPLICATE(CAST('a' AS varchar(max)), 9000))": "bigint 9000",
	})
}

func TestNumberFunctionsKeepTheirArgumentsType(t *testing.T) {
	expectAnswers(t, map[string]string{
		"ABS(-1.50)":                    "numeric 1.50",
		"ABS(CAST(-2147483648 AS int))": "error 8115",
		"FLOOR(-1.5)":                   "numeric -2",
		"CEILING(1.01)":                 "numeric 2",
		"FLOOR(CAST(1.9 AS money))":     "money 1.00",
		"ROUND(-2.345, 2)":              "numeric -2.350",
		"ROUND(2.349, 2, 1)":            "numeric 2.340",
		"ROUND(150, -2)":                "int 200",
		"ROUND(748.58, -3)":             "error 8115",
		"ROUND(25e-1, 0)":               "float 3",
		"POWER(2, 10)":                  "int 1024",
	})
}

func TestTimeFunctionsFollowSQLServer(t *testing.T) {
	expectAnswers(t, map[string]string{
		"DATEADD(mm, 1, CAST('2024-01-31' AS date))":                      "date 2024-02-29",
		"DATEADD(day, 1, CAST('9999-12-31' AS date))":                     "error 517",
		"DATEADD(hour, 1, CAST('2024-01-31' AS date))":                    "error 9810",
		"DATEADD(hour, 2, CAST('23:00' AS time(0)))":                      "time 01:00:00",
		"DATEDIFF(year, '2023-12-31', '2024-01-01')":                      "int 1",
		"DATEDIFF(week, '2024-01-06', '2024-01-07')":                      "int 1",
		"DATEDIFF(ms, '2024-01-01', '2025-01-01')":                        "error 535",
		"DATEDIFF_BIG(second, '0001-01-01', '9999-12-31')":                "bigint 315537811200",
		"DATEPART(tz, '2024-01-01 00:00:00 -03:30')":                      "int -210",
		"DATEPART(week, '2024-01-07')":                                    "int 2",
		"YEAR(0)":                                                         "int 1900",
		"SWITCHOFFSET(CAST('2024-01-01' AS datetimeoffset(0)), '+05:30')": "datetimeoffset 2024-01-01 05:30:00 +05:30",
	})
}

func TestAtTimeZoneHandlesChangesOfOffset(t *testing.T) {
	for local, want := range map[string]string{
		"2022-03-27 01:01:00": "2022-03-27 01:01:00 +01:00",
		"2022-03-27 02:01:00": "2022-03-27 03:01:00 +02:00",
		"2022-03-27 03:01:00": "2022-03-27 03:01:00 +02:00",
		"2022-10-30 02:00:00": "2022-10-30 02:00:00 +02:00",
		"2022-10-30 03:01:00": "2022-10-30 03:01:00 +01:00",
	} {
		expectAnswers(t, map[string]string{
			"CAST('" + local + "' AS datetime2(0)) AT TIME ZONE 'Central European Standard Time'": "datetimeoffset " + want,
		})
	}
	expectAnswers(t, map[string]string{"CAST(0 AS datetime) AT TIME ZONE 'Europe/Paris'": "error 9820"})
}

func TestValuesDescribeThemselves(t *testing.T) {
	expectAnswers(t, map[string]string{
		"DATALENGTH(N'ab ')":                                 "int 6",
		"CHECKSUM(42)":                                       "int 42",
		"CHECKSUM('abc')":                                    answer(t, "CHECKSUM('ABC ')"),
		"SQL_VARIANT_PROPERTY(1.50, 'BaseType')":             "sql_variant numeric",
		"SQL_VARIANT_PROPERTY(1.50, 'Scale')":                "sql_variant 2",
		"COLLATIONPROPERTY('Greek_CI_AS', 'CodePage')":       "sql_variant 1253",
		"COLLATIONPROPERTY('No_Such_Collation', 'CodePage')": "NULL",
		"hierarchyid::Parse('/2/1/').ToString()":             "nvarchar /2/1/",
		"DATALENGTH(geography::Point(47, -122, 4326))":       "int 22",
		"NO_SUCH_FUNCTION()":                                 "not bound",
	})
}
