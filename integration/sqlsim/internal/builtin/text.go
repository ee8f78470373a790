package builtin

import (
	"slices"
	"strings"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
)

func textFunction(name string) definition {
	switch name {
	case "LEFT":
		return definition{2, 2, edge(func(s string, n int) string { return s[:n] })}
	case "RIGHT":
		return definition{2, 2, edge(func(s string, n int) string { return s[len(s)-n:] })}
	case "SUBSTRING":
		return definition{3, 3, substring}
	case "LEN":
		return definition{1, 1, length}
	case "REVERSE":
		return definition{1, 1, reverse}
	case "REPLICATE":
		return definition{2, 2, replicate}
	case "CONCAT":
		return definition{2, 254, concat}
	case "UPPER":
		return definition{1, 1, mapText(strings.ToUpper)}
	case "LOWER":
		return definition{1, 1, mapText(strings.ToLower)}
	case "LTRIM":
		return definition{1, 1, mapText(func(s string) string { return strings.TrimLeft(s, " ") })}
	case "RTRIM":
		return definition{1, 1, mapText(func(s string) string { return strings.TrimRight(s, " ") })}
	case "TRIM":
		return definition{1, 1, mapText(func(s string) string { return strings.Trim(s, " ") })}
	}
	return characterFunction(name)
}

const (
	maxShortBytes = 8000
	// maxLongBytes is the most that a (max) value holds.
	maxLongBytes = 1<<31 - 1
	// convertedLength has room for any number, date or GUID as text.
	convertedLength = 41
)

// text is how a function works on strings: as stored bytes in units of equal width. Code pages
// whose characters differ in width are therefore worked on as UTF-16.
type text struct {
	// declared is the varying type that the arguments have in common.
	declared sqltype.Type
	work     sqltype.Type
	width    int
}

// text converts the given arguments to one working type.
func (b *binder) text(args ...int) text {
	declared := sqltype.Sized(sqltype.VarChar, max(1, textLength(b.args[args[0]]))).Collate(b.collation)
	if b.args[args[0]].IsMax() {
		declared.Length = sqltype.Max
	}
	for _, arg := range slices.Backward(args) {
		if t := b.args[arg]; t.Kind.IsString() {
			declared.Collation = t.Collation
		}
		if b.args[arg].Kind.IsUnicode() {
			declared.Kind = sqltype.NVarChar
		}
	}
	t := text{declared: declared, work: declared, width: 1}
	t.work.Length = sqltype.Max
	if page := declared.Collation.CodePage(); declared.Kind == sqltype.NVarChar || page < 1250 || page > 1258 {
		t.work.Kind, t.width = sqltype.NVarChar, 2
	}
	for _, arg := range args {
		if b.args[arg].Kind.IsLegacyLOB() && b.name != "substring" && b.name != "concat" {
			b.refuse(arg)
		}
		b.want(arg, t.work)
	}
	return t
}

func textLength(t sqltype.Type) int {
	switch {
	case t.IsMax(), t.Kind.IsLegacyLOB():
		return maxShortBytes
	case t.Kind.IsString(), t.Kind.IsBinary():
		return t.Length
	}
	return convertedLength
}

// sized gives the result a length, within what its type allows, unless it is (max).
func (t text) sized(length int) text {
	limit := maxShortBytes
	if t.declared.Kind == sqltype.NVarChar {
		limit /= 2
	}
	if !t.declared.IsMax() {
		t.declared.Length = min(max(length, 1), limit)
	}
	return t
}

// yields makes a function of one that computes stored bytes of the working type.
func (b *binder) yields(t text, compute func([]sqltype.Value) (string, error)) (sqltype.Type, evaluator) {
	t = t.sized(t.declared.Length)
	finish := b.converter(t.work, t.declared)
	return t.declared, func(args []sqltype.Value) (sqltype.Value, error) {
		stored, err := compute(args)
		if err != nil {
			return sqltype.Null(), err
		}
		return finish(sqltype.NewRaw(stored))
	}
}

// offset returns the bytes that n characters take, or all of s if it has fewer.
func (t text) offset(s string, n int64) int {
	return int(min(max(n, 0), int64(len(s)/t.width))) * t.width
}

func edge(cut func(s string, bytes int) string) func(*binder) (sqltype.Type, evaluator) {
	return func(b *binder) (sqltype.Type, evaluator) {
		t := b.text(0)
		b.wantAll(sqltype.BigInt, 1)
		return b.yields(t, func(args []sqltype.Value) (string, error) {
			if args[1].Int() < 0 {
				return "", sqltype.Errorf(536, "Invalid length parameter passed to the %s function.", b.name)
			}
			return cut(args[0].Raw(), t.offset(args[0].Raw(), args[1].Int())), nil
		})
	}
}

func substring(b *binder) (sqltype.Type, evaluator) {
	var t text
	switch source := b.args[0]; {
	case source.Kind.IsBinary():
		t = text{declared: sqltype.Sized(sqltype.VarBinary, textLength(source)), work: sqltype.Sized(sqltype.VarBinary, sqltype.Max), width: 1}
		if source.IsMax() {
			t.declared = t.work
		}
	case source.Kind.IsString():
		t = b.text(0)
	default:
		b.refuse(0)
	}
	b.wantAll(sqltype.BigInt, 1, 2)
	return b.yields(t, func(args []sqltype.Value) (string, error) {
		s, start, count := args[0].Raw(), args[1].Int()-1, args[2].Int()
		if count < 0 {
			return "", sqltype.Errorf(537, "Invalid length parameter passed to the LEFT or SUBSTRING function.")
		}
		s = s[t.offset(s, start):]
		return s[:t.offset(s, count+min(start, 0))], nil
	})
}

// countType is the type of a length or position within t.
func countType(t sqltype.Type) sqltype.Type {
	if t.IsMax() {
		return sqltype.Of(sqltype.BigInt)
	}
	return sqltype.Of(sqltype.Int)
}

func length(b *binder) (sqltype.Type, evaluator) {
	t := b.text(0)
	blank := t.work.NewText(" ").Raw()
	return countType(t.declared), func(args []sqltype.Value) (sqltype.Value, error) {
		s := args[0].Raw()
		for strings.HasSuffix(s, blank) {
			s = s[:len(s)-t.width]
		}
		return integer(len(s) / t.width)
	}
}

func reverse(b *binder) (sqltype.Type, evaluator) {
	t := b.text(0)
	return b.yields(t, func(args []sqltype.Value) (string, error) {
		s := args[0].Raw()
		reversed := make([]byte, 0, len(s))
		for end := len(s); end >= t.width; end -= t.width {
			reversed = append(reversed, s[end-t.width:end]...)
		}
		return string(reversed), nil
	})
}

func replicate(b *binder) (sqltype.Type, evaluator) {
	t := b.text(0).sized(maxShortBytes)
	b.wantAll(sqltype.BigInt, 1)
	result, repeat := b.yields(t, func(args []sqltype.Value) (string, error) {
		s, count := args[0].Raw(), args[1].Int()
		size := max(len(s), 1)
		if !t.declared.IsMax() {
			count = min(count, int64(t.declared.Length*t.width/size)) // only whole copies are kept
		} else if count > int64(maxLongBytes/size) {
			return "", sqltype.Errorf(7119, "Attempting to grow LOB beyond maximum allowed size of %d bytes.", maxLongBytes)
		}
		return strings.Repeat(s, int(count)), nil
	})
	return result, func(args []sqltype.Value) (sqltype.Value, error) {
		if args[1].Int() < 0 {
			return sqltype.Null(), nil
		}
		return repeat(args)
	}
}

func concat(b *binder) (sqltype.Type, evaluator) {
	b.takesNull = true
	all, total, long := make([]int, len(b.args)), 0, false
	for i, arg := range b.args {
		all[i], total, long = i, total+textLength(arg), long || arg.IsMax() || arg.Kind.IsLegacyLOB()
	}
	t := b.text(all...).sized(total)
	if long {
		t.declared.Length = sqltype.Max
	}
	return b.yields(t, func(args []sqltype.Value) (string, error) {
		joined := make([]byte, 0, 128)
		for _, arg := range args {
			joined = append(joined, arg.Raw()...)
		}
		return string(joined), nil
	})
}

func mapText(change func(string) string) func(*binder) (sqltype.Type, evaluator) {
	return func(b *binder) (sqltype.Type, evaluator) {
		t := b.text(0)
		return b.yields(t, func(args []sqltype.Value) (string, error) {
			return t.work.NewText(change(t.work.Text(args[0]))).Raw(), nil
		})
	}
}
