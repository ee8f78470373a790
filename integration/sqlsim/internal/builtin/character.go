package builtin

import (
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
)

func characterFunction(name string) definition {
	switch name {
	case "CHAR":
		return definition{1, 1, fromCode(sqltype.Char, 1)}
	case "NCHAR":
		return definition{1, 1, fromCode(sqltype.NChar, 2)}
	case "ASCII":
		return definition{1, 1, toCode(sqltype.VarChar, 1)}
	case "UNICODE":
		return definition{1, 1, toCode(sqltype.NVarChar, 2)}
	case "REPLACE":
		return definition{3, 3, replace}
	case "CHARINDEX":
		return definition{2, 3, charIndex}
	case "QUOTENAME":
		return definition{1, 2, quoteName}
	}
	return definition{}
}

func fromCode(kind sqltype.Kind, width int) func(*binder) (sqltype.Type, evaluator) {
	return func(b *binder) (sqltype.Type, evaluator) {
		b.wantAll(sqltype.Int, 0)
		return sqltype.Sized(kind, 1).Collate(b.collation), func(args []sqltype.Value) (sqltype.Value, error) {
			code := args[0].Int()
			if code < 0 || code >= 1<<(8*width) {
				return sqltype.Null(), nil
			}
			return sqltype.NewBytes(binary.LittleEndian.AppendUint16(nil, uint16(code))[:width]), nil
		}
	}
}

func toCode(kind sqltype.Kind, width int) func(*binder) (sqltype.Type, evaluator) {
	return func(b *binder) (sqltype.Type, evaluator) {
		b.want(0, sqltype.Sized(kind, sqltype.Max).Collate(b.text(0).declared.Collation))
		return sqltype.Of(sqltype.Int), func(args []sqltype.Value) (sqltype.Value, error) {
			var unit [2]byte
			if copy(unit[:width], args[0].Raw()) == 0 {
				return sqltype.Null(), nil
			}
			return integer(int(binary.LittleEndian.Uint16(unit[:])))
		}
	}
}

func (t text) runes(v sqltype.Value) []rune { return []rune(t.work.Text(v)) }

// index returns where wanted first stands in s under the collation, or -1. An empty string is never found.
func (t text) index(s, wanted []rune) int {
	for i := 0; len(wanted) > 0 && i+len(wanted) <= len(s); i++ {
		if slices.EqualFunc(s[i:i+len(wanted)], wanted, t.work.Collation.EqualRunes) {
			return i
		}
	}
	return -1
}

func replace(b *binder) (sqltype.Type, evaluator) {
	t := b.text(0, 1, 2).sized(maxShortBytes)
	return b.yields(t, func(args []sqltype.Value) (string, error) {
		rest, old, replacement := t.runes(args[0]), t.runes(args[1]), t.runes(args[2])
		var done []rune
		for i := t.index(rest, old); i >= 0; i = t.index(rest, old) {
			done, rest = append(append(done, rest[:i]...), replacement...), rest[i+len(old):]
		}
		return t.work.NewText(string(append(done, rest...))).Raw(), nil
	})
}

func charIndex(b *binder) (sqltype.Type, evaluator) {
	t := b.text(1, 0)
	b.wantAll(sqltype.BigInt, 2)
	return countType(t.declared), func(args []sqltype.Value) (sqltype.Value, error) {
		skipped := 0
		if len(args) == 3 {
			skipped = t.offset(args[1].Raw(), args[2].Int()-1)
		}
		s := t.runes(sqltype.NewRaw(args[1].Raw()[skipped:]))
		i := t.index(s, t.runes(args[0]))
		if i < 0 {
			return integer(0)
		}
		return integer(skipped/t.width + len(utf16.Encode(s[:i])) + 1)
	}
}

func quoteName(b *binder) (sqltype.Type, evaluator) {
	name := b.want(0, sqltype.Sized(sqltype.NVarChar, sqltype.Max).Collate(b.collation))
	if len(b.args) > 1 {
		b.want(1, name)
	}
	pairs := []string{"[]", "()", "<>", "{}", "''", `""`, "``"}
	return sqltype.Sized(sqltype.NVarChar, 258).Collate(b.collation), func(args []sqltype.Value) (sqltype.Value, error) {
		i := slices.IndexFunc(pairs, func(pair string) bool { return len(args) == 1 || strings.ContainsAny(pair, name.Text(args[1])) })
		if i < 0 || len(args[0].Raw()) > sqltype.SysName().MaxLength() {
			return sqltype.Null(), nil
		}
		opening, closing := pairs[i][:1], pairs[i][1:]
		return sqltype.NewString(opening + strings.ReplaceAll(name.Text(args[0]), closing, closing+closing) + closing), nil
	}
}
