package connectorconfig

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
)

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "connector")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func inUTF16(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func TestConnectorFilesReadAlikeHoweverTheyAreSaved(t *testing.T) {
	want := Properties{"name": "shop", "database.port": "1433", "tombstones.on.delete": "false", "table.include.list": `dbo\.größe,dbo.b`}
	const members = "\"database.port\": 1433,\n\"tombstones.on.delete\": false,\n\"table.include.list\": \"dbo\\\\.größe,dbo.b\""
	for form, text := range map[string]string{
		"bare":       "{\n\"name\": \"shop\", \"transforms\": null,\n" + members + "}\n",
		"wrapped":    "{\"name\": \"shop\", \"tasks\": [{}], \"config\": {\n" + members + "}}",
		"properties": "# ours\nname=shop \ndatabase.port : 1433\n! old\ntombstones.on.delete false\ntable.include.list=dbo\\\\.gr\\u00f6\\u00dfe,\\\n   dbo.b",
	} {
		windows := strings.ReplaceAll(text, "\n", "\r\n")
		for saved, content := range map[string]string{"plainly": text, "with BOM and CRLF": "\uFEFF" + windows, "in UTF-16": inUTF16(windows)} {
			if got, err := ReadWorker(writeFile(t, content)); err != nil || !maps.Equal(got, want) {
				t.Errorf("%s, saved %s: got %q, %v", form, saved, got, err)
			}
		}
	}
}

func TestPropertiesAreReadInKafkasEncoding(t *testing.T) {
	for content, want := range map[string]string{
		"# K\xf6ln\ntable=a":        "a",
		"# Köln, Åre\ntable=a":      "a",
		"table=gr\xf6\xdfe":         "größe",
		"table=größer":              "grÃ¶Ã\u009fer", // what the connector saw, too
		"\uFEFFtable=größe":         "größe",
		"\n {\"table\": \"größe\"}": "größe",
	} {
		if got, err := ReadWorker(writeFile(t, content)); err != nil || !maps.Equal(got, Properties{"table": want}) {
			t.Errorf("%q gives %q, %v; want %q", content, got, err, want)
		}
	}
	if got, _ := expand("${file:"+writeFile(t, "password=größe")+":password}", nil); got != "größe" {
		t.Errorf("a placeholder's file gives %q", got)
	}
}

func TestBadFilesAreExplainedWithoutTheirContent(t *testing.T) {
	for content, want := range map[string]string{
		"{\n\"database.password\": \"hunter2\",\n}":     "line 3 is not valid JSON",
		`{"database.password": hunter2}`:                "line 1 is not valid JSON",
		`{"database.password": ["hunter2"]}`:            "database.password is a list or an object",
		"{\"database.password\": \"hunter\xf6\"}":       "line 1: a character cannot be read",
		`{"config": "hunter2"}`:                         `"config" is not an object`,
		"// hunter2\n{\"connector.class\": \"x\"}":      "text before its JSON",
		`[{"database.password": "hunter2"}]`:            "JSON list",
		`database.password=\uhunter2`:                   "neither JSON nor a properties file",
		"a=hunter2" + strings.Repeat(" ", maxFileBytes): "over the limit of 1 MiB",
	} {
		if _, err := ReadWorker(writeFile(t, content)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%.50q: got %v, want %q", content, err, want)
		}
	}
}

func FuzzConnectorFile(f *testing.F) {
	f.Add(`{"config": {"table.include.list": "dbo\\.(a|b)", "column.mask.with.3.chars": ".*e", "tasks.max": 1}}`)
	f.Add("transforms=r\ntransforms.r.type=org.apache.kafka.connect.transforms.RegexRouter\ntransforms.r.regex=(.*)\ntransforms.r.replacement=$1x\n")
	f.Add("message.key.columns=dbo.users:name;x\ntopic.prefix=${A}")
	f.Add(manifest)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = parseOffset([]byte(text))
		doc, err := parseDocument([]byte(text), strings.HasPrefix(text, "---"))
		if err != nil || len(doc.connectors) == 0 {
			return
		}
		parsed := doc.connectors[0].Own
		parsed["database.password"] = secret
		for name, value := range parsed {
			if strings.Contains(value, "file:") || strings.Contains(name+value, secret) && name != "database.password" {
				return
			}
		}
		translation, err := translate(parsed)
		if err != nil {
			return
		}
		if file, err := translation.YAML(); err == nil && strings.Contains(string(file), secret) {
			t.Errorf("the password was written:\n%s", file)
		}
	})
}

func TestTextBeforeJSONIsNamedAsTheCause(t *testing.T) {
	const oneLine = `{"name": "größe", "config": {"database.password": "hunter2#!", "connector.class": "x"}}`
	for _, content := range []string{
		"HTTP/1.1 200 OK\r\n\r\n" + oneLine,
		"# our connector\n" + oneLine,
		"```json\n" + oneLine + "\n```",
		"\u200b" + oneLine,
		"curl -d '" + oneLine + "'",
		"root@host:~# cat shop.json " + oneLine,
		"[root@host ~]$ cat shop.json\n" + oneLine,
		"the worker\n{\n  \"bootstrap.servers\": \"hunter2\"\n}",
	} {
		if _, err := ReadWorker(writeFile(t, content)); !errors.Is(err, errTextBeforeJSON) {
			t.Errorf("%q: got %v", content, err)
		}
	}
	const withJSONInside = "  # was \"connector.class\": \"y\"\nspec=\\\n  {\"a\": 1}"
	if got, err := ReadWorker(writeFile(t, withJSONInside)); err != nil || got["spec"] != `{"a": 1}` {
		t.Errorf("a properties file with JSON in a comment and a value gives %q, %v", got, err)
	}
}
