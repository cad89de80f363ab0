{% macro paragraph(name, size, before=0, after=0, colour="1C2633", bold=false, keep=false, level=none, more="") %}
<w:style w:type="paragraph" w:styleId="{{ name|title|replace(' ', '') }}"{% if name == "Normal" %} w:default="1"{% endif %}><w:name w:val="{{ name }}"/>
{% if name != "Normal" %}<w:basedOn w:val="Normal"/><w:next w:val="Normal"/>{% endif %}<w:qFormat/>
<w:pPr>{% if keep %}<w:keepNext/>{% endif %}<w:widowControl/>{{ more|safe }}<w:spacing w:before="{{ (before * 20)|int }}" w:after="{{ (after * 20)|int }}"/>{% if level is not none %}<w:outlineLvl w:val="{{ level }}"/>{% endif %}</w:pPr>
<w:rPr>{% if bold %}<w:b/>{% endif %}<w:color w:val="{{ colour }}"/><w:sz w:val="{{ (size * 2)|int }}"/></w:rPr></w:style>
{% endmacro %}
{% set far_tab = '<w:tabs><w:tab w:val="right" w:leader="%s" w:pos="%d"/></w:tabs>' %}
<w:styles xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
<w:docDefaults><w:rPrDefault><w:rPr><w:rFonts w:ascii="Arial" w:hAnsi="Arial" w:cs="Arial"/><w:lang w:val="en-GB"/></w:rPr></w:rPrDefault></w:docDefaults>
{{ paragraph("Normal", 9.5, after=6) }}
{{ paragraph("Title", 22, after=12, colour="1F3A5F", bold=true) }}
{{ paragraph("heading 1", 14, 18, 6, "1F3A5F", true, true, 0) }}
{{ paragraph("heading 2", 10.5, 10, 3, bold=true, keep=true, level=1) }}
{{ paragraph("Contents Heading", 14, 18, 6, "1F3A5F", true, true) }}
{{ paragraph("toc 1", 9.5, after=3, more=far_tab % ("dot", width)) }}
{{ paragraph("Lead", 9.5, after=6, keep=true) }}
{{ paragraph("caption", 8.5, 6, 2, bold=true, keep=true, more='<w:tabs><w:tab w:val="left" w:pos="%d"/></w:tabs>' % (width // 2)) }}
{{ paragraph("Note", 8, 3, 4, "5B6878") }}
{{ paragraph("footer", 7, colour="5B6878", more=far_tab % ("none", width)) }}
{{ paragraph("Blank", 9.5, 4, 4, "7A5200", more='<w:shd w:val="clear" w:color="auto" w:fill="FFF2B3"/>') }}
{% for name, size in sizes.items() %}{{ paragraph(name, size, 1, 1) }}{% endfor %}
{{ paragraph("Table Close", sizes["Table Small"]) }}
<w:style w:type="table" w:styleId="Figures"><w:name w:val="Figures"/>
<w:tblPr><w:tblBorders><w:bottom w:val="single" w:sz="4" w:color="DDE3EA"/><w:insideH w:val="single" w:sz="4" w:color="DDE3EA"/></w:tblBorders>
<w:tblCellMar><w:left w:w="{{ padding }}" w:type="dxa"/><w:right w:w="{{ padding }}" w:type="dxa"/></w:tblCellMar></w:tblPr>
<w:tblStylePr w:type="firstRow"><w:rPr><w:b/></w:rPr><w:tcPr><w:shd w:val="clear" w:color="auto" w:fill="E4EAF2"/></w:tcPr></w:tblStylePr>
</w:style>
</w:styles>
