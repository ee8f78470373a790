// Package pseudonym replaces the values of some columns: with asterisks, hashes or
// their beginnings. Equal values get equal hashes in every table, so they can still be joined.
package pseudonym

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// MostStars is the longest mask of asterisks.
const MostStars = 4000

const keyedDigits = 2 * sha256.Size

// Columns returns the columns as they are published.
func Columns(columns []source.Column, masks map[string]offsets.Mask) []source.Column {
	if len(masks) == 0 {
		return columns
	}
	columns = slices.Clone(columns)
	for i, c := range columns {
		if mask, masked := masks[c.Name]; masked {
			columns[i] = published(c, mask)
		}
	}
	return columns
}

func published(c source.Column, mask offsets.Mask) source.Column {
	if mask.Method == offsets.Truncation && c.Length() <= mask.Length {
		return c
	}
	masked := source.Column{Name: c.Name, SQLType: typeOf(mask), Kind: source.Text, Nullable: c.Nullable}
	if mask.Method == offsets.Truncation && c.Kind == source.Binary {
		masked.SQLType, masked.Kind = varying("varbinary", mask.Length), source.Binary
	}
	// Debezium's schemas keep the default.
	if mask.Method != offsets.KeyedHash && masked.Kind == c.Kind {
		masked.Default = c.Default
	}
	return masked
}

// typeOf returns a type of text that holds a mask's values without padding them.
func typeOf(mask offsets.Mask) string {
	switch {
	case mask.Method == offsets.KeyedHash:
		return fmt.Sprintf("char(%d)", keyedDigits)
	case mask.Method == offsets.Truncation, mask.Length == 0:
		return varying("nvarchar", mask.Length)
	}
	return fmt.Sprintf("char(%d)", mask.Length)
}

func varying(name string, length int) string {
	const longest = 4000
	if length > longest {
		return name + "(max)"
	}
	return fmt.Sprintf("%s(%d)", name, max(length, 1))
}

// MayHold reports whether a column of some older event can have a mask's values.
func MayHold(column source.Column, mask offsets.Mask) bool {
	return mask.Method == offsets.Truncation || column.SQLType == typeOf(mask)
}

// MayHaveMade reports whether a value has the form of a mask's values.
func MayHaveMade(mask offsets.Mask, kind source.Kind, value []byte) bool {
	const digits = "0123456789abcdef"
	madeOf := func(characters string, length int) bool {
		return len(value) == length && len(bytes.TrimLeft(value, characters)) == 0
	}
	switch mask.Method {
	case offsets.Stars:
		return madeOf("*", mask.Length)
	case offsets.KeyedHash:
		return madeOf(digits, keyedDigits)
	case offsets.SaltedHash:
		return madeOf(digits, mask.Length)
	default:
		return len(truncate(kind, value, mask.Length)) == len(value)
	}
}

// Masker replaces values in one image of a row at a time. The nil Masker changes nothing.
type Masker struct {
	masked []maskedColumn
	row    source.Row
}

type maskedColumn struct {
	offsets.Mask
	column source.Column
	index  int
	// hash and salt are set for the methods that need them.
	hash hash.Hash
	salt []byte
	// input, sum and text are buffers for the value that was replaced last.
	input, sum, text []byte
}

// New returns nil if no column has a mask. The secrets must have all that the masks need.
func New(secrets Secrets, columns []source.Column, masks map[string]offsets.Mask) *Masker {
	if len(masks) == 0 {
		return nil
	}
	m := &Masker{}
	for i, column := range columns {
		mask, masked := masks[column.Name]
		if !masked {
			continue
		}
		c := maskedColumn{Mask: mask, column: column, index: i}
		switch secret, _ := secrets.Of(mask); mask.Method {
		case offsets.Stars:
			c.text = bytes.Repeat([]byte("*"), mask.Length)
		case offsets.KeyedHash:
			c.hash = hmac.New(sha256.New, []byte(secret))
		case offsets.SaltedHash:
			c.hash, c.salt = algorithms()[mask.Algorithm](), []byte(secret)
		case offsets.Truncation:
		}
		m.masked = append(m.masked, c)
	}
	return m
}

// Apply returns a copy of a row with its values replaced, which is valid until the next
// call. NULL stays NULL, except under asterisks.
func (m *Masker) Apply(row source.Row) source.Row {
	if m == nil || row == nil {
		return row
	}
	m.row = append(m.row[:0], row...)
	for i := range m.masked {
		c := &m.masked[i]
		if value := row[c.index]; value.State == source.Present || c.Method == offsets.Stars {
			m.row[c.index] = source.Value{State: source.Present, Bytes: c.replace(value)}
		}
	}
	return m.row
}

func (c *maskedColumn) replace(v source.Value) []byte {
	switch c.Method {
	case offsets.Stars:
		return c.text
	case offsets.KeyedHash:
		return c.digest(spell(c.column, v))
	case offsets.SaltedHash:
		text := c.debeziumText(v)
		if c.Version == 1 {
			c.input = appendJavaString(c.input[:0], text)
			text = c.input
		}
		return c.digest(text)[:c.Length]
	default:
		return truncate(c.column.Kind, c.debeziumText(v), c.Length)
	}
}

func (c *maskedColumn) digest(input []byte) []byte {
	c.hash.Reset()
	c.hash.Write(c.salt)
	c.hash.Write(input)
	c.sum = c.hash.Sum(c.sum[:0])
	c.text = hex.AppendEncode(c.text[:0], c.sum)
	return c.text
}

// debeziumText gives a GUID in upper case, as Debezium reads it.
func (c *maskedColumn) debeziumText(v source.Value) []byte {
	if c.column.Kind == source.UUID {
		return bytes.ToUpper(spell(c.column, v))
	}
	return v.Bytes
}

// spell returns the text that is hashed. A value keeps the same text when its column's
// type is widened, so that its hash stays the same too.
func spell(column source.Column, v source.Value) []byte {
	const timeDigits = 7
	if column.Kind == source.Text || column.Kind == source.Binary {
		return v.Bytes
	}
	column.Scale = timeDigits
	return []byte(schema.Column{Column: column}.Format(v))
}
