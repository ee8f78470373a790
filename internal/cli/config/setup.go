package config

func (s *Settings) setupSettings() []setting {
	return []setting{
		{Setup, "platform", text(&s.Setup.Platform, "name"), "where the database runs: sqlserver, azure-sql (SQL Database), azure-mi (Managed Instance) or rds (default: sqlserver)"},
		{Setup, "login", text(&s.Setup.Login, "name"), "database login to create for ctcast (default: the user in --source, or else ctcast)"},
		{Setup, "monitoring", toggle(&s.Setup.Monitoring), "also grant the rights to see the capture job and CDC's retention"},
		{Setup, "undo", toggle(&s.Setup.Undo), "print the script that undoes what the set-up script did"},
	}
}
