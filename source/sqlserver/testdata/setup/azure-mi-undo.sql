-- Takes back what `ctcast setup-sql` did. Stop ctcast first: unpublished changes are lost.
-- For Azure SQL Managed Instance: run it as a sysadmin.
-- It is one batch in UTF-8, and can be run again.

USE [shop];
DECLARE @sql nvarchar(max);

-- Set this to 1 if the login also serves other databases.
DECLARE @keep_login bit = 0;

-- A user that was there before stays, with rights that it may have had already. Set this to 1 to revoke them.
DECLARE @revoke bit = 0;

-- Only capture instances that set-up created are dropped, and CDC is turned off only if no other is left.
IF EXISTS (SELECT 1 FROM sys.databases WHERE name = DB_NAME() AND is_cdc_enabled = 1)
BEGIN
IF EXISTS (SELECT 1 FROM cdc.change_tables WHERE capture_instance = N'ctcast_dbo_orders')
  EXEC sys.sp_cdc_disable_table @source_schema = N'dbo', @source_name = N'orders', @capture_instance = N'ctcast_dbo_orders';
IF EXISTS (SELECT 1 FROM cdc.change_tables WHERE capture_instance = N'ctcast_sales_OrderDetails_78acb287')
  EXEC sys.sp_cdc_disable_table @source_schema = N'sales', @source_name = N'Order Details', @capture_instance = N'ctcast_sales_OrderDetails_78acb287';
IF NOT EXISTS (SELECT 1 FROM cdc.change_tables)
  EXEC sys.sp_cdc_disable_db;
END;

-- The user and the login are dropped if set-up created them. The rights go with the user.
DECLARE @drop_user bit = (SELECT COUNT(*) FROM sys.extended_properties
  WHERE class = 4 AND major_id = DATABASE_PRINCIPAL_ID(N'ctcast') AND name = N'ctcast_created_user');
DECLARE @drop_login bit = (SELECT COUNT(*) FROM sys.extended_properties
  WHERE class = 4 AND major_id = DATABASE_PRINCIPAL_ID(N'ctcast') AND name = N'ctcast_created_login');
IF @drop_login = 1 AND @keep_login = 0 AND EXISTS (SELECT 1 FROM msdb.sys.database_principals WHERE name = N'ctcast')
  BEGIN SET @sql = N'DROP USER [ctcast]'; EXEC msdb.sys.sp_executesql @sql; END;
IF @drop_login = 1 AND @keep_login = 0 AND EXISTS (SELECT 1 FROM sys.server_principals WHERE name = N'ctcast')
  BEGIN SET @sql = N'DROP LOGIN [ctcast]'; EXEC master.sys.sp_executesql @sql; END;
IF @drop_login = 1 AND @keep_login = 0 AND EXISTS (SELECT 1 FROM sys.server_principals WHERE name = N'ctcast')
  THROW 50000, N'The login could not be dropped. Stop what uses it, and run this again.', 1;
IF @drop_user = 1
  DROP USER [ctcast];
IF @revoke = 0 AND DATABASE_PRINCIPAL_ID(N'ctcast') IS NOT NULL
  PRINT N'The user was there before set-up, and keeps its rights; see @revoke.';
IF @revoke = 1 AND DATABASE_PRINCIPAL_ID(N'ctcast') IS NOT NULL
BEGIN
IF EXISTS (SELECT 1 FROM sys.databases WHERE name = DB_NAME() AND is_cdc_enabled = 1)
  REVOKE SELECT ON SCHEMA::cdc FROM [ctcast];
IF OBJECT_ID(N'[dbo].[orders]', N'U') IS NOT NULL
  REVOKE SELECT ON [dbo].[orders] FROM [ctcast];
IF OBJECT_ID(N'[sales].[Order Details]', N'U') IS NOT NULL
  REVOKE SELECT ON [sales].[Order Details] FROM [ctcast];
REVOKE VIEW DATABASE STATE FROM [ctcast];
END;
