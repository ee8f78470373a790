package config

func (s *Settings) setupSettings() []setting {
	return []setting{
		{Setup, "platform", text(&s.Setup.Platform, "name"), "where the database runs: sqlserver (default), azure-sql, azure-mi or rds"},
		{Setup, "login", text(&s.Setup.Login, "name"), "the login to create for ctcast (default: the user in --source)"},
		{Setup, "monitoring", toggle(&s.Setup.Monitoring), "add the rights to see the capture job and the retention"},
		{Setup, "undo", toggle(&s.Setup.Undo), "print the script that takes the set-up back"},
	}
}
