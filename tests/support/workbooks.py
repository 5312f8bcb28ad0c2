"""Workbooks, with dates and times in their own cell formats."""

import io
from datetime import date, datetime, time, timedelta

import xlsxwriter

FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm", time: "hh:mm", timedelta: "[h]:mm"}


def workbook(corner=(0, 0), **sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows, corner[0]):
                for column, cell in enumerate(cells, corner[1]):
                    style = FORMATS.get(type(cell))
                    sheet.write(row, column, cell, style and book.add_format({"num_format": style}))
    return content.getvalue()
