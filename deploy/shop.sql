-- The sample shop. Every step can be repeated, so a failed run is simply run again.

IF DB_ID(N'shop') IS NULL
    CREATE DATABASE shop;
GO

USE shop;
GO

SET NOCOUNT ON;

IF OBJECT_ID(N'dbo.customers') IS NULL
    CREATE TABLE dbo.customers (
        id    int IDENTITY PRIMARY KEY,
        name  nvarchar(100) NOT NULL,
        email varchar(200) NULL
    );

IF OBJECT_ID(N'dbo.products') IS NULL
    CREATE TABLE dbo.products (
        id    int PRIMARY KEY,
        name  nvarchar(100) NOT NULL,
        price decimal(9, 2) NOT NULL,
        stock int NOT NULL
    );

IF OBJECT_ID(N'dbo.orders') IS NULL
    CREATE TABLE dbo.orders (
        id          int IDENTITY PRIMARY KEY,
        customer_id int NOT NULL REFERENCES dbo.customers (id),
        product_id  int NOT NULL REFERENCES dbo.products (id),
        quantity    int NOT NULL,
        total       decimal(11, 2) NOT NULL,
        status      varchar(10) NOT NULL,
        placed_at   datetime2(3) NOT NULL DEFAULT SYSUTCDATETIME()
    );
GO

-- These rows predate CDC, so only a first load publishes them.
IF NOT EXISTS (SELECT 1 FROM dbo.customers)
    INSERT INTO dbo.customers (name, email) VALUES
        (N'Corner Café', 'cafe@example.com'),
        (N'Harbour Hotel', 'hotel@example.com'),
        (N'Town Library', NULL);

IF NOT EXISTS (SELECT 1 FROM dbo.products)
    INSERT INTO dbo.products (id, name, price, stock) VALUES
        (1, N'Coffee beans', 14.50, 40),
        (2, N'Green tea', 6.25, 40),
        (3, N'Cocoa', 8.00, 40),
        (4, N'Paper filters', 2.95, 40);

IF NOT EXISTS (SELECT 1 FROM dbo.orders)
    INSERT INTO dbo.orders (customer_id, product_id, quantity, total, status) VALUES
        (1, 1, 2, 29.00, 'shipped'),
        (2, 3, 1, 8.00, 'placed');
GO

IF NOT EXISTS (SELECT 1 FROM sys.databases WHERE name = N'shop' AND is_cdc_enabled = 1)
    EXEC sys.sp_cdc_enable_db;
GO

IF NOT EXISTS (SELECT 1 FROM cdc.change_tables WHERE capture_instance = N'dbo_customers')
    EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'customers', @role_name = NULL;

IF NOT EXISTS (SELECT 1 FROM cdc.change_tables WHERE capture_instance = N'dbo_products')
    EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'products', @role_name = NULL;

IF NOT EXISTS (SELECT 1 FROM cdc.change_tables WHERE capture_instance = N'dbo_orders')
    EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'orders', @role_name = NULL;
GO

-- ctcast only reads: the tables for first loads, and the change tables.
IF NOT EXISTS (SELECT 1 FROM sys.server_principals WHERE name = N'ctcast')
    CREATE LOGIN ctcast WITH PASSWORD = 'Sample-reader-1';

IF NOT EXISTS (SELECT 1 FROM sys.database_principals WHERE name = N'ctcast')
    CREATE USER ctcast FOR LOGIN ctcast;
GO

GRANT SELECT ON SCHEMA::dbo TO ctcast;
GRANT SELECT ON SCHEMA::cdc TO ctcast;
-- Optional: lets --until-caught-up see at once that capture has caught up.
GRANT VIEW DATABASE STATE TO ctcast;
GO

-- Optional: lets ctcast tell how long it is until cleanup.
IF NOT EXISTS (SELECT 1 FROM msdb.sys.database_principals WHERE name = N'ctcast')
    EXEC msdb.sys.sp_executesql N'CREATE USER ctcast FOR LOGIN ctcast';
IF OBJECT_ID(N'msdb.dbo.cdc_jobs') IS NOT NULL
    EXEC msdb.sys.sp_executesql N'GRANT SELECT ON dbo.cdc_jobs TO ctcast';
GO
