-- One round of the shop's trade. It is run once a second.

USE shop;
GO

SET NOCOUNT ON;
SET XACT_ABORT ON;

DELETE FROM dbo.orders WHERE status = 'shipped';
UPDATE dbo.orders SET status = 'shipped' WHERE status = 'placed';

DECLARE @round int = (SELECT COALESCE(MAX(id), 0) FROM dbo.orders);
DECLARE @quantity int = 1 + @round % 3;
DECLARE @product int = 1 + @round % 4;

IF @round % 10 = 0
    INSERT INTO dbo.customers (name, email)
    VALUES (CONCAT(N'Customer ', @round), CONCAT('customer', @round, '@example.com'));

DECLARE @customer int = (SELECT MAX(id) FROM dbo.customers);

-- One transaction across two tables.
BEGIN TRANSACTION;

INSERT INTO dbo.orders (customer_id, product_id, quantity, total, status)
SELECT @customer, id, @quantity, price * @quantity, 'placed' FROM dbo.products WHERE id = @product;

UPDATE dbo.products
SET stock = CASE WHEN stock < 10 THEN stock + 40 ELSE stock END - @quantity
WHERE id = @product;

COMMIT;
GO
