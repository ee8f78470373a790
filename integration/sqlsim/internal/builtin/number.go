package builtin

import (
	"math"
	"math/big"
	"math/rand/v2"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
)

func numberFunction(name string) definition {
	switch name {
	case "ABS":
		return definition{1, 1, abs}
	case "FLOOR":
		return definition{1, 1, whole(math.Floor, false)}
	case "CEILING":
		return definition{1, 1, whole(math.Ceil, true)}
	case "ROUND":
		return definition{2, 3, round}
	case "POWER":
		return definition{2, 2, power}
	case "RAND":
		return definition{0, 1, random}
	}
	return definition{}
}

// number converts the first argument to the type in which the mathematical functions answer.
func (b *binder) number() sqltype.Type {
	switch t := b.args[0]; {
	case t.Kind == sqltype.BigInt, t.Kind.IsDecimal():
		return t
	case t.Kind.IsInteger():
		return b.want(0, sqltype.Of(sqltype.Int))
	case t.Kind.IsMoney():
		return b.want(0, sqltype.Of(sqltype.Money))
	}
	return b.want(0, sqltype.Of(sqltype.Float))
}

func scaleOf(t sqltype.Type) int64 { return int64(t.CatalogScale()) }

func powerOfTen(n int64) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(n), nil) }

// exact returns the value of an integer, money or decimal type with these digits.
func exact(t sqltype.Type, digits *big.Int) (sqltype.Value, error) {
	switch {
	case t.Kind.IsDecimal():
		if digits.CmpAbs(powerOfTen(int64(t.Precision))) < 0 {
			return sqltype.NewDecimal(digits), nil
		}
	case digits.IsInt64() && (t.Kind != sqltype.Int || digits.Int64() == int64(int32(digits.Int64()))):
		return sqltype.NewInt(digits.Int64()), nil
	}
	return sqltype.Null(), overflow(t)
}

func abs(b *binder) (sqltype.Type, evaluator) {
	t := b.number()
	return t, func(args []sqltype.Value) (sqltype.Value, error) {
		if t.Kind.IsFloat() {
			return sqltype.NewFloat(math.Abs(args[0].Float())), nil
		}
		return exact(t, new(big.Int).Abs(args[0].Unscaled()))
	}
}

func whole(approximate func(float64) float64, up bool) func(*binder) (sqltype.Type, evaluator) {
	return func(b *binder) (sqltype.Type, evaluator) {
		t := b.number()
		result := t
		result.Scale = 0
		return result, func(args []sqltype.Value) (sqltype.Value, error) {
			if t.Kind.IsFloat() {
				return sqltype.NewFloat(approximate(args[0].Float())), nil
			}
			floor, fraction := new(big.Int).DivMod(args[0].Unscaled(), powerOfTen(scaleOf(t)), new(big.Int))
			if up && fraction.Sign() != 0 {
				floor.Add(floor, big.NewInt(1))
			}
			return exact(result, floor.Mul(floor, powerOfTen(scaleOf(result))))
		}
	}
}

// roundTo rounds x, half away from zero, to a number of decimal places, which may be negative.
func roundTo(x *big.Rat, places int64, truncate bool) *big.Rat {
	const beyondAnyFloat = 400
	unit := new(big.Rat).SetInt(powerOfTen(min(max(places, -places), beyondAnyFloat)))
	if places > 0 {
		unit.Inv(unit)
	}
	units := new(big.Rat).Quo(x, unit)
	if !truncate {
		units.Add(units, big.NewRat(int64(x.Sign()), 2))
	}
	return unit.Mul(unit, new(big.Rat).SetInt(new(big.Int).Quo(units.Num(), units.Denom())))
}

func round(b *binder) (sqltype.Type, evaluator) {
	t := b.number()
	b.wantAll(sqltype.Int, 1, 2)
	return t, func(args []sqltype.Value) (sqltype.Value, error) {
		places, truncate := args[1].Int(), len(args) == 3 && args[2].Int() != 0
		if !t.Kind.IsFloat() {
			return exact(t, roundTo(new(big.Rat).SetInt(args[0].Unscaled()), places-scaleOf(t), truncate).Num())
		}
		rounded, _ := roundTo(new(big.Rat).SetFloat64(args[0].Float()), places, truncate).Float64()
		if math.IsInf(rounded, 0) {
			return sqltype.Null(), overflow(t)
		}
		return sqltype.NewFloat(rounded), nil
	}
}

func power(b *binder) (sqltype.Type, evaluator) {
	t := b.number()
	if t.Kind.IsDecimal() {
		t.Precision = 38
	}
	b.wantAll(sqltype.Float, 0, 1)
	finish := b.converter(b.args[0], t)
	return t, func(args []sqltype.Value) (sqltype.Value, error) {
		f := math.Pow(args[0].Float(), args[1].Float())
		switch {
		case math.IsNaN(f):
			return sqltype.Null(), sqltype.Errorf(3623, "An invalid floating point operation occurred.")
		case math.IsInf(f, 0):
			return sqltype.Null(), overflow(t)
		}
		return finish(sqltype.NewFloat(f))
	}
}

// random is not volatile: as on SQL Server, RAND() has one value for all rows of a statement.
// A seed always gives the same number, though not the one that SQL Server gives.
func random(b *binder) (sqltype.Type, evaluator) {
	b.wantAll(sqltype.Int, 0)
	return sqltype.Of(sqltype.Float), func(args []sqltype.Value) (sqltype.Value, error) {
		if len(args) == 0 {
			return sqltype.NewFloat(rand.Float64()), nil
		}
		return sqltype.NewFloat(rand.New(rand.NewPCG(uint64(args[0].Int()), 0)).Float64()), nil
	}
}
