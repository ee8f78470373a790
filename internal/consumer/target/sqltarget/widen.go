package sqltarget

import (
	"fmt"
	"math"

	"github.com/ctcast/ctcast/source"
)

// takes reports whether a stored type is a sensible home for a source's kind,
// although it may not hold every value.
func takes(stored Type, kind source.Kind) bool {
	switch stored.Kind {
	case source.Text:
		return kind != source.Binary
	case source.Binary:
		return kind == source.Binary || kind == source.Text
	default:
		return related(stored.Kind, kind)
	}
}

// covers reports whether a holds every value of b.
func covers(a, b Type) bool {
	if a.Kind == source.Text && b.Kind != source.Text {
		return a.Length == 0 && b.Kind != source.Binary
	}
	if !related(a.Kind, b.Kind) || a.Partial && !b.Partial {
		return false
	}
	switch a.Kind {
	case source.Bool, source.Float32, source.Date:
		return b.Kind == a.Kind
	case source.Int32, source.Int64:
		return b.Kind == source.Bool || b.Kind != source.Decimal && coversRange(a, b)
	case source.Decimal:
		whole, scale := digitsOf(b)
		return a.Precision == 0 || a.Precision-a.Scale >= whole && a.Scale >= scale
	case source.Text, source.Binary:
		longEnough := a.Length == 0 || b.Length != 0 && a.Length >= b.Length
		addsPadding := a.Padded && !b.Padded
		return longEnough && !addsPadding
	case source.Millis, source.DateTime:
		wideEnough := a.Min == a.Max || b.Kind != source.Date && coversRange(a, b)
		return b.Kind != source.Zoned && a.Scale >= b.Scale && wideEnough
	default:
		return a.Scale >= b.Scale
	}
}

// coversRange reports whether a's range includes b's. Equal Min and Max mean no limit.
func coversRange(a, b Type) bool {
	return a.Min == a.Max || b.Min != b.Max && a.Min <= b.Min && a.Max >= b.Max
}

// digitsOf returns the most digits that an exact number has on each side of the
// point.
func digitsOf(t Type) (whole, scale int) {
	switch {
	case t.Kind == source.Bool:
		return 1, 0
	case t.Kind == source.Decimal && t.Precision == 0:
		return math.MaxInt16, math.MaxInt16
	case t.Kind == source.Decimal:
		return t.Precision - t.Scale, t.Scale
	case t.Min == t.Max:
		return int64Digits, 0
	default:
		return len(fmt.Sprint(t.Max)), 0
	}
}

// wider returns a type that holds the values of both, if stored does not and
// there is one.
func wider(catalog Catalog, stored, wanted Type, key bool) (Type, bool) {
	switch {
	case covers(stored, wanted):
		return Type{}, false
	case covers(wanted, stored):
		return wanted, true
	}
	both := source.Column{SQLType: "nvarchar(max)", Kind: source.Text}
	if familyOf(stored.Kind) == exactNumbers && familyOf(wanted.Kind) == exactNumbers {
		wholeA, scaleA := digitsOf(stored)
		wholeB, scaleB := digitsOf(wanted)
		both = source.Column{Kind: source.Decimal, Scale: max(scaleA, scaleB)}
		both.Precision = max(wholeA, wholeB) + both.Scale
		both.SQLType = fmt.Sprintf("decimal(%d,%d)", both.Precision, both.Scale)
	} else if related(stored.Kind, wanted.Kind) && stored.Kind != source.Text {
		return Type{}, false
	}
	t, err := catalog.TypeOf(both, key)
	return t, err == nil && covers(t, stored) && covers(t, wanted)
}
