package sqltype

import (
	"encoding/xml"
	"errors"
	"io"
	"strings"
)

const byteOrderMark = "\xff\xfe"

var (
	xmlTextEscaper      = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\r", "&#x0D;")
	xmlAttributeEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;")
)

// parseXML checks a document or fragment and rewrites it as the server does:
// no declaration, no blank text, double quotes and short empty elements.
func parseXML(text string) (Value, error) {
	decoder := xml.NewDecoder(strings.NewReader(strings.TrimPrefix(text, "\ufeff")))
	// The text is already decoded, whatever its declaration says.
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	var w xmlWriter
	for {
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) && len(w.open) == 0 {
			return NewString(string(w.text)), nil
		}
		if err != nil || !w.write(token) {
			line, column := decoder.InputPos()
			return Value{}, Errorf(9400, "XML parsing: line %d, character %d, the text is not well formed", line, column)
		}
	}
}

type xmlWriter struct {
	text []byte
	open []xml.Name
	// lastStart is where the latest start tag ended.
	lastStart int
}

func (w *xmlWriter) add(parts ...string) {
	for _, part := range parts {
		w.text = append(w.text, part...)
	}
}

// write reports whether the token may stand here.
func (w *xmlWriter) write(token xml.Token) bool {
	switch t := token.(type) {
	case xml.StartElement:
		w.add("<", qualifiedName(t.Name))
		for _, a := range t.Attr {
			w.add(" ", qualifiedName(a.Name), `="`, xmlAttributeEscaper.Replace(a.Value), `"`)
		}
		w.add(">")
		w.open, w.lastStart = append(w.open, t.Name), len(w.text)
	case xml.EndElement:
		return w.end(t.Name)
	case xml.CharData:
		if strings.Trim(string(t), " \t\r\n") != "" {
			w.add(xmlTextEscaper.Replace(string(t)))
		}
	case xml.Comment:
		w.add("<!--", string(t), "-->")
	case xml.ProcInst:
		if t.Target != "xml" {
			w.add("<?", t.Target, " ", string(t.Inst), "?>")
		}
	default:
		return false
	}
	return true
}

func (w *xmlWriter) end(name xml.Name) bool {
	last := len(w.open) - 1
	if last < 0 || w.open[last] != name {
		return false
	}
	w.open = w.open[:last]
	if w.lastStart == len(w.text) {
		w.text = append(w.text[:len(w.text)-1], "/>"...)
	} else {
		w.add("</", qualifiedName(name), ">")
	}
	return true
}

func qualifiedName(name xml.Name) string {
	if name.Space == "" {
		return name.Local
	}
	return name.Space + ":" + name.Local
}

func (c conversion) xmlToString(v Value) (Value, error) {
	raw := c.transcode(v)
	if c.to.Text(NewRaw(raw)) != c.from.Text(v) {
		return Value{}, Errorf(6355, "Conversion of one or more characters from XML to target collation impossible")
	}
	return c.fitXML(raw)
}

func (c conversion) fitXML(raw string) (Value, error) {
	if !c.to.IsMax() && len(raw) > c.to.MaxLength() {
		return Value{}, Errorf(6354, "Target string size is too small to represent the XML instance")
	}
	return c.fit(raw)
}
