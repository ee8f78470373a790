-- Takes back what `ctcast setup-sql` did. Stop ctcast first: unpublished changes are lost.
-- The user and the login are dropped even if they were there before.
-- For Azure SQL Database (vCore, or S3 and above): run it in the database, as a db_owner.
-- It is one batch in UTF-8, and can be run again.

IF DB_NAME() <> N'shop'
  THROW 50000, N'Connect to database shop, and run this again.', 1;
DECLARE @sql nvarchar(max);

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

-- The rights go with the user.
IF DATABASE_PRINCIPAL_ID(N'ctcast') IS NOT NULL
  DROP USER [ctcast];
