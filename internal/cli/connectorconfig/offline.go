package connectorconfig

import (
	"cmp"
	"maps"
	"strings"

	"github.com/ctcast/ctcast/internal/client/kafka"
)

// Assessment is what a connector's configuration alone says about a switch to ctcast.
type Assessment struct {
	// Blockers say why it cannot switch.
	Blockers []string `json:"blockers,omitempty"`
	// Differences are what consumers would notice, and Notes what the operator should know.
	Differences []Finding `json:"differences,omitempty"`
	Notes       []Finding `json:"notes,omitempty"`
}

// Assess translates a connector without a database or a broker, and so without its logins.
func Assess(d Definition, environ []string) Assessment {
	var a Assessment
	own, worker := maps.Clone(d.Own), d.Worker
	own["name"] = cmp.Or(own["name"], "connector")
	for _, name := range []string{"name", "topic.prefix", "database.names", "database.server.name", "database.dbname"} {
		if _, complete := expand(own[name], environ); !complete {
			own[name] = "unknown"
		}
	}
	if worker == nil && (own["key.converter"] == "" || own["value.converter"] == "") {
		worker = Properties{"key.converter": jsonConverter, "value.converter": jsonConverter}
		a.Notes = append(a.Notes, Finding{Property: "--worker", Effect: "not given, so the worker's converters are taken to be JsonConverter"})
	}
	databases := splitList(own["database.names"])
	if len(databases) > 1 {
		own["database.names"] = databases[0]
		a.Notes = append(a.Notes, Finding{Property: "database.names", Effect: "each database becomes a pipeline of its own"})
	}
	c, err := NewConnector(own, worker, environ)
	if err == nil {
		c.offline, c.databases = true, databases
		err = a.translate(c)
	}
	if err != nil {
		a.Blockers = strings.Split(err.Error(), "\n")
	}
	return a
}

func (a *Assessment) translate(c *Connector) error {
	if err := kafka.CheckTopicName(c.Prefix); err != nil {
		c.fail("its topics' prefix has characters that Kafka does not allow; if it is a blank to fill in, give it with --set")
	}
	t, err := c.Translate("offline", Connection{}, c.Database, nil)
	for _, f := range t.Findings {
		if f.NeedsConsent {
			a.Differences = append(a.Differences, f)
		} else {
			a.Notes = append(a.Notes, f)
		}
	}
	if err != nil {
		return err
	}
	settings, err := t.Settings()
	if err != nil {
		return err
	}
	settings.Pipeline.HashSalt = strings.Join(t.Salts, "\n")
	return settings.Pipeline.Validate()
}
