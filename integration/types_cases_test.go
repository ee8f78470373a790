package integration_test

import (
	"fmt"
	"strings"
)

// typeCase is a column type, the Python type that fastavro makes of it, and
// its samples. Every table also gets a NULL.
type typeCase struct {
	sqlType, python string
	samples         []typeSample
}

// typeSample is a T-SQL expression and the text of the value that must arrive.
type typeSample struct{ sql, want string }

func (c typeCase) withNull() []typeSample {
	return append([]typeSample{{"NULL", "NULL"}}, c.samples...)
}

// asWritten makes samples that arrive as they are spelt inside the format.
func asWritten(format string, values ...string) []typeSample {
	samples := make([]typeSample, len(values))
	for i, value := range values {
		samples[i] = typeSample{fmt.Sprintf(format, value), value}
	}
	return samples
}

func numberCases() []typeCase {
	nines := strings.Repeat("9", 38)
	return []typeCase{
		{"bit", "bool", []typeSample{{"0", "false"}, {"1", "true"}}},
		{"tinyint", "int", asWritten("%s", "0", "128", "255")},
		{"smallint", "int", asWritten("%s", "-32768", "32767")},
		{"int DEFAULT 5", "int", asWritten("%s", "-2147483648", "2147483647")},
		{"bigint", "int", asWritten("%s", "-9223372036854775808", "9007199254740993", "9223372036854775807")},
		{"real", "float", []typeSample{
			{"3.4028234663852886e38", "3.4028235e+38"}, {"-3.4028234663852886e38", "-3.4028235e+38"},
			{"1.18e-38", "1.18e-38"}, {"0.1", "0.1"}, {"0", "0"},
		}},
		{"float", "float", asWritten("%s", "1.7976931348623157e+308", "-1.7976931348623157e+308", "2.23e-308", "0.1", "0")},
		{"decimal(38,0)", "Decimal", asWritten("%s", nines, "-"+nines, "0")},
		{"decimal(38,38)", "Decimal", asWritten("%s", "0."+nines, "-0."+nines, "0."+strings.Repeat("0", 37)+"1")},
		{"decimal(5,2)", "Decimal", asWritten("%s", "-1.28", "1.28", "-0.01", "0.00", "999.99", "-999.99")},
		{"numeric(10,5)", "Decimal", []typeSample{{"12345.12", "12345.12000"}, {"-99999.99999", "-99999.99999"}}},
		{"numeric(18,0)", "Decimal", asWritten("%s", nines[:18], "-"+nines[:18])},
		{"decimal(19,4)", "Decimal", asWritten("%s", nines[:15]+".9999", "-"+nines[:15]+".9999")},
		{"money", "Decimal", asWritten("%s", "-922337203685477.5808", "922337203685477.5807", "-0.0001", "0.0000")},
		{"smallmoney", "Decimal", asWritten("%s", "-214748.3648", "214748.3647")},
		{"dbo.amount", "Decimal", asWritten("%s", "-9999999.99", "0.10")},
	}
}

// textCases stay below the 65,536 bytes that a statement may write to a captured LOB.
func textCases() []typeCase {
	const western, world = "café € Œ", "Ελλάς Привет 日本語 😀"
	long := func(unit string, n int) typeSample {
		return typeSample{fmt.Sprintf("REPLICATE(CAST(N'%s' AS nvarchar(max)), %d)", unit, n), strings.Repeat(unit, n)}
	}
	return []typeCase{
		{"char(6)", "str", []typeSample{{"'xyz'", "xyz   "}, {"''", "      "}}},
		{"nchar(3)", "str", []typeSample{{"N'日'", "日  "}}},
		{"varchar(8000)", "str", append(asWritten("N'%s'", "", "tail  ", western), long("é", 8000))},
		{"nvarchar(4000)", "str", append(asWritten("N'%s'", "", world, "\uFFFD"), long("語", 4000),
			typeSample{"N'a' + NCHAR(0) + NCHAR(13) + NCHAR(10) + N'b'", "a\x00\r\nb"})},
		{"varchar(max)", "str", append(asWritten("N'%s'", "", western), long("€", 60_000))},
		{"nvarchar(max)", "str", append(asWritten("N'%s'", "", world), long("a😀", 10_000))},
		{"text", "str", asWritten("'%s'", "", western)},
		{"ntext", "str", asWritten("N'%s'", "", world)},
		{"xml", "str", asWritten("N'%s'", "<empty/>", `<a b="1">日本語 &amp; more</a>`)},
		{"sysname", "str", asWritten("N'%s'", world)},
		{"dbo.label", "str", asWritten("N'%s'", world)},
		{"uniqueidentifier", "UUID", []typeSample{
			{"'00112233-4455-6677-8899-AABBCCDDEEFF'", "00112233-4455-6677-8899-aabbccddeeff"},
			{"'00000000-0000-0000-0000-000000000000'", "00000000-0000-0000-0000-000000000000"},
		}},
	}
}

// binaryCases spell the spatial values as [MS-SSCLRT] does: SRID, version, flags, coordinates.
func binaryCases() []typeCase {
	return []typeCase{
		{"binary(4)", "bytes", []typeSample{{"0xff", "0xff000000"}}},
		{"varbinary(8000)", "bytes", asWritten("%s", "0x", "0x00ff8000", "0x"+strings.Repeat("ab", 8000))},
		{"varbinary(max)", "bytes", asWritten("%s", "0x", "0x"+strings.Repeat("00ff", 10_000))},
		{"image", "bytes", asWritten("%s", "0x", "0xabcdef00")},
		{"hierarchyid", "bytes", []typeSample{{"'/'", "0x"}, {"'/2/1/'", "0x6ac0"}, {"'/2/5/'", "0x6c60"}}},
		{"geography", "bytes", []typeSample{
			{"geography::Point(47.5, -122.25, 4269)", "0xad100000" + "010c" + "0000000000c04740" + "0000000000905ec0"},
		}},
		{"geometry", "bytes", []typeSample{{
			"geometry::STGeomFromText('POINT(1 2 3 4)', 0)",
			"0x00000000" + "010f" + "000000000000f03f" + "0000000000000040" + "0000000000000840" + "0000000000001040",
		}}},
	}
}

// timeCases include readings that New York's clocks skip (9 March 2031, 02:30)
// and repeat (2 November 2031, 01:30).
func timeCases() []typeCase {
	return []typeCase{
		{"date", "date", asWritten("'%s'", "0001-01-01", "1582-10-10", "1969-12-31", "9999-12-31")},
		{"time(0)", "time", []typeSample{{"'00:00:00'", "00:00:00.000000"}, {"'23:59:59'", "23:59:59.000000"}}},
		{"time(6)", "time", asWritten("'%s'", "00:00:00.000001", "23:59:59.999999")},
		{"time(7)", "str", asWritten("'%s'", "00:00:00.0000000", "23:59:59.9999999")},
		{"smalldatetime", "datetime", asWritten("'%s'", "1900-01-01T00:00:00.000", "2079-06-06T23:59:00.000")},
		{"datetime", "datetime", asWritten("'%s'", "1753-01-01T00:00:00.000", "1899-12-31T23:59:59.003",
			"1969-12-31T23:59:59.997", "2031-03-09T02:30:00.007", "9999-12-31T23:59:59.997")},
		{"datetime2(0)", "datetime", asWritten("'%s'", "0001-01-01T00:00:00.000000", "9999-12-31T23:59:59.000000")},
		{"datetime2(6)", "datetime", asWritten("'%s'", "0001-01-01T00:00:00.000001", "1969-12-31T23:59:59.999999",
			"2031-03-09T02:30:00.000000", "2031-11-02T01:30:00.000000", "9999-12-31T23:59:59.999999")},
		{"datetime2(7)", "str", asWritten("'%s'", "0001-01-01T00:00:00.0000000", "2031-03-09T02:30:00.0000001",
			"9999-12-31T23:59:59.9999999")},
		{"datetimeoffset(0)", "str", []typeSample{{"'2000-06-15T06:30:00Z'", "2000-06-15T06:30:00.0000000+00:00"}}},
		{"datetimeoffset(7)", "str", asWritten("'%s'", "2031-03-04T01:02:03.4567891-08:00", "0001-01-01T00:00:00.0000000-14:00",
			"9999-12-31T23:59:59.9999999+14:00", "1900-01-01T23:59:59.9990000+05:30", "2031-03-04T00:00:00.0000000-00:30")},
	}
}

func variantCase() typeCase {
	variant := func(sqlType, literal, text string) typeSample {
		baseType, _, _ := strings.Cut(sqlType, "(")
		return typeSample{fmt.Sprintf("CAST(%s AS %s)", literal, sqlType), baseType + ":" + text}
	}
	return typeCase{"sql_variant", "dict", []typeSample{
		variant("bit", "1", "1"),
		variant("tinyint", "255", "255"),
		variant("int", "-42", "-42"),
		variant("bigint", "9223372036854775807", "9223372036854775807"),
		variant("real", "0.1", "0.1"),
		variant("float", "1e300", "1e+300"),
		variant("decimal(5,2)", "123.40", "123.40"),
		variant("money", "-0.0001", "-0.0001"),
		variant("varbinary(6)", "'123.40'", "0x3132332e3430"),
		variant("varchar(9)", "N'café €'", "café €"),
		variant("nvarchar(9)", "N'日本語'", "日本語"),
		variant("nvarchar(9)", "N''", ""),
		variant("uniqueidentifier", "'00112233-4455-6677-8899-AABBCCDDEEFF'", "00112233-4455-6677-8899-aabbccddeeff"),
		variant("date", "'0001-01-01'", "0001-01-01"),
		variant("time(7)", "'23:59:59.9999999'", "23:59:59.9999999"),
		variant("datetime", "'1753-01-01T00:00:00.003'", "1753-01-01T00:00:00.003"),
		variant("datetime2(7)", "'9999-12-31T23:59:59.9999999'", "9999-12-31T23:59:59.9999999"),
		variant("datetimeoffset(7)", "'2031-03-04T01:02:03.4567891-08:00'", "2031-03-04T01:02:03.4567891-08:00"),
	}}
}
