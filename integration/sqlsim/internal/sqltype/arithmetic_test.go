package sqltype

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestArithmeticGivesTheDocumentedTypeAndValue(t *testing.T) {
	for _, c := range []struct {
		a, typeA       string
		op             Op
		b, typeB       string
		wantType, want string
	}{
		{"-7", "int", '/', "2", "int", "int", "-3"},
		{"-7", "int", '%', "2", "bigint", "bigint", "-1"},
		{"2147483647", "int", '+', "1", "int", "int", "error 8115"},
		{"-9223372036854775808", "bigint", '/', "-1", "int", "bigint", "error 8115"},
		{"1", "int", '/', "0", "int", "int", "error 8134"},
		{"6", "int", '^', "1", "bit", "int", "7"},
		{"1", "int", '+', "2", "varchar", "int", "3"},
		{"1.25", "decimal(5,2)", '+', "1", "int", "decimal(13,2)", "2.25"},
		{"2.0", "decimal(2,1)", '/', "3.0", "decimal(2,1)", "decimal(8,6)", "0.666666"},
		{"5.5", "decimal(2,1)", '%', "2", "int", "decimal(2,1)", "1.5"},
		{"0.0000009", "decimal(30,20)", '*', "1", "decimal(30,20)", "decimal(38,17)", "0.00000090000000000"},
		{"0.0000009", "decimal(30,10)", '*', "1", "decimal(30,10)", "decimal(38,6)", "0.000001"},
		{"10", "money", '/', "4", "int", "money", "2.50"},
		{"1.5", "float", '*', "2", "int", "float", "3"},
		{"a", "char(2)", '+', "é", "nvarchar(3)", "nvarchar(5)", "a é"},
		{"0x01", "binary(1)", '+', "0x02", "varbinary(max)", "varbinary(max)", "0x0102"},
		{"2020-03-01", "datetime", '-', "1", "int", "datetime", "Feb 29 2020 12:00AM"},
	} {
		typeA, a := valueOf(t, c.a, c.typeA)
		typeB, b := valueOf(t, c.b, c.typeB)
		typ, apply, err := Arithmetic(c.op, typeA, typeB)
		v, err := must(apply, err)(t)(a, b)
		if got := outcome(typ, v, err); typ.String() != c.wantType || got != c.want {
			t.Errorf("%s %c %s = %s %s, want %s %s", c.a, c.op, c.b, typ, got, c.wantType, c.want)
		}
		if v := must(apply(a, Null()))(t); !v.IsNull() {
			t.Errorf("%s %c NULL = %s", c.a, c.op, typ.Text(v))
		}
	}
}

func TestArithmeticRefusesTypesWithoutIt(t *testing.T) {
	for _, c := range []struct {
		a, b Kind
		op   Op
		want string
	}{
		{Bit, Bit, '+', "error 8117"},
		{VarChar, VarChar, '-', "error 8117"},
		{Float, Int, '%', "error 402"},
		{Date, Int, '+', "error 206"},
	} {
		_, _, err := Arithmetic(c.op, Of(c.a), Of(c.b))
		if got := outcome(Type{}, Null(), err); got != c.want {
			t.Errorf("%s %c %s gives %s, want %s", c.a, c.op, c.b, got, c.want)
		}
	}
}

func TestMachineArithmeticAgreesWithBigNumbers(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	numbers := []int64{0, 1, -1, math.MaxInt64, math.MinInt64}
	for range 100 {
		numbers = append(numbers, int64(random.Uint64())>>random.IntN(64))
	}
	for _, op := range []struct {
		name string
		fast func(a, b Value) Value
		slow func(z, x, y *big.Int) *big.Int
	}{
		{"+", addExact, (*big.Int).Add}, {"-", subtractExact, (*big.Int).Sub}, {"*", multiplyExact, (*big.Int).Mul},
	} {
		for _, a := range numbers {
			for _, b := range numbers {
				got, want := op.fast(NewInt(a), NewInt(b)).Unscaled(), op.slow(new(big.Int), big.NewInt(a), big.NewInt(b))
				if got.Cmp(want) != 0 {
					t.Fatalf("%d %s %d = %s, want %s", a, op.name, b, got, want)
				}
			}
		}
	}
}

func TestNumberLiteralsGetTheSmallestType(t *testing.T) {
	for literal, want := range map[string]string{
		"12": "int", "2147483648": "numeric(10,0)", "1.50": "numeric(3,2)", "0.005": "numeric(3,3)", "1e3": "float", "$1.5": "money",
	} {
		if typ, _, err := NumberLiteral(literal); err != nil || typ.String() != want {
			t.Errorf("%s is %s (%v), want %s", literal, typ, err, want)
		}
	}
}
