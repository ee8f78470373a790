package config

import "github.com/spf13/pflag"

// Section is the heading under which help and the reference list a setting.
type Section string

// The sections that help treats specially.
const (
	// General has the settings that every command takes.
	General Section = "General"

	sourceSection    Section = "Source database"
	sqlServerSection Section = "SQL Server connection"
	qlikSection      Section = "Qlik Replicate"
	db2Section       Section = "Db2"
	openEdgeSection  Section = "OpenEdge"
	kafkaSection     Section = "Connecting to Kafka"
	registrySection  Section = "Connecting to the registry"
)

// ConnectionSections are those that say how to reach the source, Kafka and the registry.
func ConnectionSections() []Section {
	return []Section{sourceSection, sqlServerSection, kafkaSection, registrySection, db2Section, openEdgeSection, qlikSection}
}

// sectionsOf returns each setting's section, by its key. A setting that is not named
// here belongs to the section of the row before it in the table.
func sectionsOf(table []setting) map[string]Section {
	sections := map[string]Section{
		fileKey:               General,
		"brokers":             kafkaSection,
		"registry":            registrySection,
		"log-level":           General,
		"source":              sourceSection,
		"source-encrypt":      sqlServerSection,
		"source-kind":         qlikSection,
		"db2-control-schema":  db2Section,
		"openedge-fixed-keys": openEdgeSection,
		"kafka-tls":           kafkaSection,
		"registry-ca":         registrySection,
		"compression":         kafkaSection,
		"tables":              "What is published",
		"topic-prefix":        "New topics",
		"batch-rows":          "Batches and polling",
		"group":               "Several processes",
		"format":              "Event format",
		"debezium-version":    "Debezium's formats",
		"json":                "Output and requests",
		replayToKey:           "Replay",
		"against":             "Audit",
		"consumer-group":      "Wait",
		"offline":             "Importing from Debezium",
		"log-format":          General,
		"listen":              "Monitoring",
		"platform":            "Set-up script",
	}
	var current Section
	for _, setting := range table {
		if first, begins := sections[setting.key]; begins {
			current = first
		}
		sections[setting.key] = current
	}
	return sections
}

const sectionAnnotation = "section"

// SectionOf returns "" for a flag that is not one of the settings.
func SectionOf(flag *pflag.Flag) Section {
	if titles := flag.Annotations[sectionAnnotation]; len(titles) > 0 {
		return Section(titles[0])
	}
	return ""
}
